foreach(folder IN ITEMS
  metrics
  report
  monitor
  stall
  top
)
  add_subdirectory(${folder})
endforeach()
