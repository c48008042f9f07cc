foreach(folder IN ITEMS
    cpu
    ledger
    load
    stream
    turns
)
  add_subdirectory(${folder})
endforeach()
