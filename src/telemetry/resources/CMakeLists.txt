gpubridge_add_part(resources
  report.c
)
