/* An application's own CUDA code, on the real driver or its double. */
#ifndef TESTS_INTEROP_CUDA_HOST_H
#define TESTS_INTEROP_CUDA_HOST_H

#include "interop/interop.h"

#include <cuda.h>

/* The second step lets cuda.h turn a name into that of its newest version. */
#define SPELT(name) #name
#define DRIVER(name) ((__typeof__(&(name)))symbol_in("libcuda.so.1", SPELT(name)))
#define CU(name, ...) assert_int_equal(DRIVER(name)(__VA_ARGS__), CUDA_SUCCESS)

/* Two streams, between cuda_begin and cuda_end, which also have the device's context current. */
extern CUstream first_stream, second_stream;
int cuda_begin(void **state);
int cuda_end(void **state);
#define CUDA_TEST(name) cmocka_unit_test_setup_teardown(name, cuda_begin, cuda_end)

/* Of 2 * BYTES, with `value` in each. It lasts until cuda_end. */
CUdeviceptr new_allocation(uint8_t value);

/* BYTES from there, once the stream has got that far. */
void *read_on(CUstream stream, CUdeviceptr address);

/* Holds back all that is queued on one stream from now until let_go. */
void hold(CUstream stream);
void let_go(void);

gb_status try_wrap(gb_cuda_wrap_desc desc, CUdeviceptr address, gb_buffer **buffer);
/* Of BYTES. The runtime releases it, unless the test does. */
gb_buffer *wrap_on(CUstream stream, CUdeviceptr address, gb_access access);

#endif
