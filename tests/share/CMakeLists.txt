foreach(folder IN ITEMS
    cpu
    turns
)
  add_subdirectory(${folder})
endforeach()
