foreach(folder IN ITEMS
    cpu
    ledger
    load
    stream
    tenants
    transaction
    turns
    warm
)
  add_subdirectory(${folder})
endforeach()
