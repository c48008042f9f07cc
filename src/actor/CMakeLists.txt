gpubridge_add_part(actor engine.c image.c seat.c)

# One part a folder, and ring/ for all that does not depend on the device.
foreach(folder IN ITEMS type cpu device ring recovery store)
  add_subdirectory(${folder})
endforeach()
