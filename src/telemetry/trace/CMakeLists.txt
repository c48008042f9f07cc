gpubridge_add_part(trace
  chrome.c
  context.c
  delivery.c
  rows.c
  tracer.c
)
