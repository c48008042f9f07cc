foreach(folder IN ITEMS
    cpu
    load
    stream
    turns
)
  add_subdirectory(${folder})
endforeach()
