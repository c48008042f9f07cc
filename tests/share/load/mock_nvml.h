/* What the stand-in for NVIDIA's management library reports. A test changes it between readings. */
#ifndef TESTS_SHARE_LOAD_MOCK_NVML_H
#define TESTS_SHARE_LOAD_MOCK_NVML_H

#include <stdatomic.h>
#include <stdbool.h>

typedef struct mock_process {
    unsigned pid; /* 0 ends the list */
    unsigned percent;
    unsigned age_us;
} mock_process;

/* A process that has the card open. */
typedef struct mock_user {
    unsigned pid; /* 0 ends the list */
    unsigned long long used_bytes;
} mock_user;

typedef struct mock_card {
    const char *uuid; /* these two may be NULL */
    const char *address;
    bool is_divided; /* by MIG */
    bool is_lost;
    unsigned percent;
    unsigned reasons; /* for lowered clocks */
    mock_process processes[4];
    mock_user compute_users[4];
    mock_user graphics_users[4];
} mock_card;

typedef struct mock_nvml {
    bool has_no_driver;
    int users;           /* that have started it and not shut it down */
    atomic_bool is_hung; /* the call for a card's utilization stays inside */
    atomic_int calls;    /* of that, begun */
    mock_card cards[2];
} mock_nvml;

#endif
