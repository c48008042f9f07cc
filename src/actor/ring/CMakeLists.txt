gpubridge_add_part(actor_ring actors.c answers.c containers.c courier.c dead.c desks.c directory.c
  dockets.c handover.c interrupt.c keeper.c post.c results.c ring.c rosters.c settle.c shard.c
  totals.c wait.c)
