gpubridge_add_part(metrics census.c definitions.c prometheus.c snapshot.c)
