foreach(folder IN ITEMS
  resources
)
  add_subdirectory(${folder})
endforeach()
