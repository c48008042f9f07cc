gpubridge_add_part(share
  tenancy.c
  backoff.c
  ledger/bids.c
  ledger/contest.c
  ledger/keys.c
  ledger/listing.c
  ledger/lookout.c
  ledger/member.c
  ledger/quota.c
  ledger/stakes.c
  sharing.c
  tenant.c
  turns.c
)
target_include_directories(gpubridge_share SYSTEM PRIVATE ${XXHASH_INCLUDE_DIRS})
