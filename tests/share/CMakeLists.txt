foreach(folder IN ITEMS
    cpu
    load
    turns
)
  add_subdirectory(${folder})
endforeach()
