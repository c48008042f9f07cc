foreach(folder IN ITEMS
  metrics
  resources
  stall
  trace
)
  add_subdirectory(${folder})
endforeach()
