gpubridge_add_part(share
  tenancy.c
  sharing.c
  tenant.c
  turns.c
)
