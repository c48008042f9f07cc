foreach(folder IN ITEMS
    cpu
    ledger
    load
    stream
    tenants
    turns
)
  add_subdirectory(${folder})
endforeach()
