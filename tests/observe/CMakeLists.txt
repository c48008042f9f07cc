foreach(folder IN ITEMS
  metrics
  report
  monitor
  stall
  top
  trace
)
  add_subdirectory(${folder})
endforeach()
