/* What the tests of interop.h share. They play an application with GPU code of its own. */
#ifndef TESTS_INTEROP_INTEROP_H
#define TESTS_INTEROP_INTEROP_H

#include "support/runtime.h"

enum { WORDS = 1024, BYTES = 4 * WORDS };

/* Work that is held back is given this long to show that it is not. */
#define GLANCE_NS UINT64_C(40000000)

extern const char *here; /* the selector of the device under test */

/* The application's own use of a handle. Both have finished when they return. */
typedef struct application {
    void (*fill)(const gb_native_buffer *native, uint8_t value);
    void (*check)(const gb_native_buffer *native, const void *wanted);
} application;

extern const application *own_code;
extern const application cuda_code, opencl_code, vulkan_code;

/* Replaces the runtime with one whose policy also has these keys. */
void restart_with(const char *keys);
int clean_up(void **state);
#define INTEROP_TEST(name) cmocka_unit_test_teardown(name, clean_up)

gb_native_buffer acquire(gb_buffer *buffer, gb_access access, void *stream);
gb_status try_acquire(gb_buffer *buffer, gb_access access, void *stream);

/* BYTES of scratch memory with that value. */
void *bytes_of(uint8_t value);

void (*symbol_in(const char *library, const char *name))(void);

int run_handle_tests(void);
int run_cuda_wrap_tests(void);
int run_cuda_fault_tests(void);

#endif
