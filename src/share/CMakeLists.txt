gpubridge_add_part(share
  tenancy.c
  backoff.c
  sharing.c
  tenant.c
  turns.c
)
