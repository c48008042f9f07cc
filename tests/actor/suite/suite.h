/* What the groups of the actor suite share: the place under test, and short forms of the API. */
#ifndef TESTS_ACTOR_SUITE_SUITE_H
#define TESTS_ACTOR_SUITE_SUITE_H

#include "actor/suite/layout.h"
#include "support/runtime.h"
#include "support/threads.h"

/* In the order of cell.cl and slab.cl. */
enum { FOLD, FOLLOW, ADD, RELAY, PAY, PASS, HALT, FLOOD, WEIGH, TICK, FAREWELL, LEAVE, CELL_KINDS };
enum { TURN, SPIN };

#define MILLISECOND UINT64_C(1000000)
#define HOUR (3600000 * MILLISECOND)

typedef struct suite_options {
    char **arguments; /* the command line */
    const char *selector;
    const char *other; /* where rings move to, and where their ports lead */
    gb_ring_mode mode;
    bool has_c_handlers;
    const char *child; /* what to do as the child of a test */
} suite_options;

extern suite_options options;
extern gb_device_info tested;
extern const char *here;  /* its selector */
extern uint64_t patience; /* in nanoseconds, for waits that must end */

/* ---- Runtimes ---- */

/* Makes `runtime` a new one with both types, until the test ends. `settings` are policy keys and
 * values in turn, up to a NULL. */
void use_runtime(uint32_t flags, const char *const *settings);
#define USE_POLICY(...) use_runtime(0, (const char *const[]){__VA_ARGS__, NULL})

/* Destroys it early, with its rings. */
gb_status end_runtime(void);

void register_c_types(void);

int clean_up(void **state);
#define TEST(name) cmocka_unit_test_teardown(name, clean_up)

/* ---- Rings, which the teardown destroys unless end_ring has ---- */

/* Unless `desc` says otherwise: of cells, here, in the mode under test, keeping dead letters. */
gb_status try_ring(gb_ring_desc desc, gb_ring **ring);
gb_ring *ring_of(gb_ring_desc desc);
#define RING(...) ring_of((gb_ring_desc){.struct_size = sizeof(gb_ring_desc), __VA_ARGS__})
gb_status end_ring(gb_ring *ring);

/* A ring with a bound buffer. While that is mapped for writing, the ring handles nothing. */
gb_ring *pausable_ring(gb_ring_desc desc);
void pause_ring(void);
void resume_ring(void);

gb_ring_stats stats_of(gb_ring *ring);
void settle(gb_ring *ring);

/* ---- Cells ---- */

/* The numbers from 0, in scratch memory. */
uint64_t *ids_below(size_t count);

/* Spawns those IDs, and gives the ring back. */
gb_ring *with_cells(gb_ring *ring, size_t count);

size_t actor_count(gb_ring *ring);
cell cell_of(gb_ring *ring, uint64_t id);

/* Each number but the digest, added up over the IDs below `count`. */
cell sum_of_cells(gb_ring *ring, size_t count);

/* Asks, checks whose reply it is, and gives the new digest. */
uint64_t ask_fold(gb_ring *ring, uint64_t id, uint64_t value);

#define tell(ring, id, kind, message)                                                              \
    assert_ok(gb_actor_tell(ring, id, kind, GB_BYTES(message), patience))
void tell_relay(gb_ring *ring, uint64_t id, order what);

/* Sets tokens going round the IDs below `circle` until stop_tokens, which checks that none was
 * lost or copied. Those cells must get nothing else that they count. */
void start_tokens(gb_ring *ring, uint32_t circle, uint32_t count);
void stop_tokens(gb_ring *ring, uint32_t circle, uint32_t count);

/* ---- What comes back ---- */

typedef struct kept_result {
    gb_result result; /* without its `bytes` */
    union {
        echo reply;
        int64_t amount;
    };
} kept_result;

/* Waits for that many, and gives them in scratch memory. */
kept_result *drain_results(gb_ring *ring, size_t count);
void assert_nothing_to_drain(gb_ring *ring);

typedef struct kept_letter {
    gb_dead_letter letter; /* without its `bytes` and `explanation` */
    bool is_explained;
    int64_t amount; /* its first bytes */
} kept_letter;

/* Waits until the test has had just that many, and gives the last. The teardown fails a test that
 * has had more than it waited for. */
kept_letter await_dead_letters(uint64_t count);
uint64_t dead_letter_count(void);

/* ---- Waiting ---- */

void nap(uint64_t duration_ns);
uint64_t now_ns(void);

#define assert_eventually(condition)                                                               \
    for (const uint64_t began_ns = now_ns(); !(condition); nap(MILLISECOND / 4)) {                 \
        if (now_ns() - began_ns > patience) {                                                      \
            fail_test("it never came true that %s", #condition);                                   \
        }                                                                                          \
    }

/* Threads that work until they are told to stop, which the teardown also does. */
void start_background(thread_function run, void *user);
bool background_should_stop(void);
gb_status stop_background(void);

/* ---- The groups. Each returns how many of its tests failed ---- */

int run_actor_tests(void);
int run_refusal_tests(void);
int run_result_tests(void);
int run_interrupt_tests(void);
int run_route_tests(void);
int run_part_tests(void);
int run_model_tests(void);
int run_traffic_tests(void);
int run_lease_tests(void);
int run_store_tests(void);
int run_process_tests(void);

_Noreturn void act_as_child(const char *part);

#endif
