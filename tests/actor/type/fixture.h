/* One runtime, and the host's view of handlers.cl. */
#ifndef TESTS_ACTOR_TYPE_FIXTURE_H
#define TESTS_ACTOR_TYPE_FIXTURE_H

#include "actor/type/call.h"
#include "runtime/runtime.h"
#include "support/check.h"

enum { ADD, PUT, MOVE, SPREAD, LEAVE, WEIGH, STALL, PICK };
enum { ENTRY_COUNT = 250, SPREAD_SENDS = 9, SEND_STRIDE_BYTES = 24 };

typedef struct entry {
    int32_t key;
    int32_t value;
} entry;

typedef struct table {
    int64_t total;
    entry entries[ENTRY_COUNT];
    _Alignas(16) float place[4];
    uint8_t flag;
} table;

/* All that one call reads and writes. */
typedef struct handling {
    table state;
    gbi_frame frame;
    _Alignas(16) uint32_t kind;
    /* Aligned to 8 bytes, and not to 16. */
    _Alignas(8) unsigned char message[16];
    unsigned char reply[16];
    struct {
        gbi_send header;
        unsigned char bytes[8];
    } sends[SPREAD_SENDS];
} handling;

extern const char test_handlers_source[];
extern gb_runtime *runtime;

/* `policy` is YAML. */
void start_runtime(const char *policy);

/* Each gives the type a new ID, unless it has one. */
gb_status try_register(gb_actor_type_desc desc);
const gbi_actor_type *registered(gb_actor_type_desc desc);

/* Index 3 has three weights, and the other buffers are missing. */
extern const int32_t weights[3];
void call_on_cpu(const gbi_actor_type *type, handling *call);

int run_registration_tests(void);
int run_description_tests(void);
int run_call_tests(void);
int run_protocol_tests(void);
int run_device_tests(const char *name);

#endif
