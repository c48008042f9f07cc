gpubridge_add_part(actor_cpu context.c engine.c mail.c quota.c table.c thread.c turn.c)
