foreach(folder IN ITEMS
  metrics
  resources
  trace
)
  add_subdirectory(${folder})
endforeach()
