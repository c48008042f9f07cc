foreach(folder IN ITEMS
  metrics
  report
  monitor
  top
)
  add_subdirectory(${folder})
endforeach()
