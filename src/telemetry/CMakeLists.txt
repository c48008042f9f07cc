foreach(folder IN ITEMS
)
  add_subdirectory(${folder})
endforeach()
