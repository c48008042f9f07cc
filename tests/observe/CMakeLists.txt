foreach(folder IN ITEMS
  metrics
  report
  monitor
)
  add_subdirectory(${folder})
endforeach()
