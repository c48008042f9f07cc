foreach(folder IN ITEMS
  metrics
)
  add_subdirectory(${folder})
endforeach()
