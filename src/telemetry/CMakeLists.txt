foreach(folder IN ITEMS
  metrics
  resources
)
  add_subdirectory(${folder})
endforeach()
