foreach(folder IN ITEMS
    turns
)
  add_subdirectory(${folder})
endforeach()
