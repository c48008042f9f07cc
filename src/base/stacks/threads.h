/* The threads of this process, as the system knows them. */
#ifndef GBI_BASE_STACKS_THREADS_H
#define GBI_BASE_STACKS_THREADS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct gbi_thread_status {
    uint32_t id;
    char name[16];
    char state;       /* the letter that `ps` shows */
    char wchan[48];   /* the kernel's function in which it sleeps, or "" */
    uint64_t blocked; /* bit n - 1 for signal n */
    bool awaits_signals;
} gbi_thread_status;

/* The calling thread's. */
uint32_t gbi_thread_system_id(void);

/* False if it has ended. */
bool gbi_thread_status_read(uint32_t id, gbi_thread_status *status);

#endif
