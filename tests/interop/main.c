/* test-interop SELECTOR [PATTERN]: shares one device's memory with the application's own code. */
#include "interop/interop.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

const char *here;
const application *own_code;

static bool has_own_policy;

void restart_with(const char *keys)
{
    assert_ok(gb_runtime_destroy(runtime));
    runtime = NULL;
    const int length = (int)strcspn(here, ":");
    gb_policy *policy = NULL;
    assert_ok(
        gb_policy_parse(formatted("{backends: [%.*s%s], devices: {allow_software: true}, %s}",
                                  length, here, strcmp(here, "cpu") == 0 ? "" : ", cpu", keys),
                        &policy));
    const gb_status status =
        gb_runtime_create(GB_DESC(gb_runtime_desc, .policy = policy), &runtime);
    gb_policy_destroy(policy);
    assert_ok(status);
    has_own_policy = keys[0] != '\0';
}

int clean_up(void **state)
{
    (void)state;
    buffers_release_all();
    if (has_own_policy || runtime == NULL) {
        restart_with("");
    }
    scratch_free_all();
    return 0;
}

gb_native_buffer acquire(gb_buffer *buffer, gb_access access, void *stream)
{
    gb_native_buffer native = {.struct_size = sizeof native};
    assert_ok(gb_buffer_acquire_native(buffer, device_of(here), access, stream, &native));
    return native;
}

gb_status try_acquire(gb_buffer *buffer, gb_access access, void *stream)
{
    gb_native_buffer native = {.struct_size = sizeof native};
    return gb_buffer_acquire_native(buffer, device_of(here), access, stream, &native);
}

void *bytes_of(uint8_t value)
{
    return memset(new_scratch(BYTES), value, BYTES);
}

void (*symbol_in(const char *library, const char *name))(void)
{
    void *opened = dlopen(library, RTLD_NOW);
    void *symbol = opened != NULL ? dlsym(opened, name) : NULL;
    void (*function)(void) = NULL;
    memcpy((void *)&function, (void *)&symbol, sizeof function);
    return function;
}

static void fill_on_host(const gb_native_buffer *native, uint8_t value)
{
    memset(native->data, value, native->size_bytes);
}

static void check_on_host(const gb_native_buffer *native, const void *wanted)
{
    assert_same_bytes(native->data, wanted, native->size_bytes);
}

static const application host_code = {fill_on_host, check_on_host};

static const struct {
    const char *name;
    const application *code;
} backends[] = {
    {"cpu", &host_code},
#ifdef HAS_CUDA
    {"cuda", &cuda_code},
#endif
#ifdef HAS_OPENCL
    {"opencl", &opencl_code},
#endif
#ifdef HAS_VULKAN
    {"vulkan", &vulkan_code},
#endif
};

int main(int argc, char **argv)
{
    for (size_t i = 0; i < COUNT_OF(backends) && (argc == 2 || argc == 3); i++) {
        if (strncmp(argv[1], backends[i].name, strlen(backends[i].name)) == 0) {
            own_code = backends[i].code;
        }
    }
    if (own_code == NULL) {
        fputs("usage: test-interop cpu|BACKEND:INDEX [PATTERN]\n", stderr);
        return 2;
    }
    if (argc == 3) {
        cmocka_set_test_filter(argv[2]);
    }
    here = argv[1];
    restart_with("");
    int failures = run_handle_tests();
#ifdef HAS_CUDA
    if (own_code == &cuda_code) {
        failures += run_cuda_wrap_tests();
        failures += run_cuda_fault_tests();
    }
#endif
    scratch_free_all();
    return gb_runtime_destroy(runtime) != GB_OK || failures != 0;
}
