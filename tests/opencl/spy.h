/* Stands between the plugin and the real ICD loader, to count calls, fail them, and answer queries
 * as other vendors' drivers do. For one thread. */
#ifndef TESTS_OPENCL_SPY_H
#define TESTS_OPENCL_SPY_H

#include "backend/rig.h"

#include <CL/cl.h>
#include <CL/cl_ext.h>

typedef enum spied_call {
    CALL_BUILD,
    CALL_CREATE_BUFFER,
    CALL_CREATE_SUB_BUFFER,
    CALL_SET_ARG,
    CALL_LAUNCH,
    CALL_WRITE,
    CALL_MARKER,
    CALL_FLUSH,
    CALL_EVENT_INFO,
    CALL_SET_CALLBACK,
    CALL_PLATFORMS,
    CALL_DEVICES,
    CALL_COUNT
} spied_call;

/* A clGetDeviceInfo answer that replaces the driver's. */
typedef struct spy_answer {
    cl_device_info what;
    const void *value;
    size_t size_bytes;
} spy_answer;

#define ANSWER(what, type, ...)                                                                    \
    {                                                                                              \
        (what), (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__})                               \
    }
#define ANSWER_TEXT(what, text)                                                                    \
    {                                                                                              \
        (what), (text), sizeof(text)                                                               \
    }

typedef struct spy_state {
    /* What it has seen. */
    int calls[CALL_COUNT];
    int events_made;
    cl_mem_flags buffer_flags; /* of the latest buffer */
    cl_queue_properties priority;
    bool has_seen_wrapper; /* a shifted form that calls its kernel */

    /* What it will do. A fault strikes that call, counted from 1, or every one if that is 0. */
    struct {
        cl_int error;
        int call;
    } faults[CALL_COUNT];
    cl_int event_error; /* what the next event ends with */
    const char *hidden; /* a function that the loader lacks */
    bool has_no_loader;
    bool omits_local_memory;   /* as PoCL 6 does */
    cl_uint platform_copies;   /* lists the first driver this many times */
    const spy_answer *answers; /* ends with a 0 */
} spy_state;

extern spy_state spy;

/* References that the plugin holds. A leak checker cannot tell them from the driver's own. */
extern int spy_buffers_held;
extern int spy_other_objects_held;

/* The loader's own function, once the plugin has started. */
extern void *spy_loader;
#define REAL(name) ((__typeof__(name) *)gbi_library_symbol(spy_loader, #name))

/* `plugin`, with the spy in its host table. */
const gb_backend *spy_on(const gb_backend *plugin);

/* rig_clean, with the spy reset first. */
int spy_clean(void **state);
#define SPY_TEST(name) cmocka_unit_test_teardown(name, spy_clean)

/* The groups of tests; each returns how many failed. */
int run_discovery_tests(void);
int run_source_tests(void);
int run_view_tests(void);
int run_fault_tests(void);

#endif
