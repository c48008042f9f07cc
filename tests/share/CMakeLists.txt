foreach(folder IN ITEMS
    cpu
    ledger
    load
    stream
    tenants
    turns
    warm
)
  add_subdirectory(${folder})
endforeach()
