foreach(folder IN ITEMS
  metrics
  report
)
  add_subdirectory(${folder})
endforeach()
