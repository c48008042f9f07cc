gpubridge_add_part(share
  sharing.c
  tenant.c
  turns.c
)
