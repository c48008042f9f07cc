gpubridge_add_part(memory
  checkpoint.c
  coherence.c
  compaction.c
  history.c
  journal.c
  lane.c
  node.c pages.c
  pinned.c
  pool.c
  quota.c
  room.c
  scrub.c
  snapshot.c
  storage.c
  undo.c
  use.c
)
