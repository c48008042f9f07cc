/* How a call says that it failed, and why. */
#ifndef GPUBRIDGE_STATUS_H
#define GPUBRIDGE_STATUS_H

#include <gpubridge/common.h>

GB_BEGIN_C

/* Later releases may add statuses. */
#define GB_STATUS_LIST(X)                                                                          \
    X(GB_OK, 0, "success")                                                                         \
    X(GB_NOT_READY, 1, "the work has not finished yet")                                            \
    X(GB_ERROR_INVALID_ARGUMENT, 2, "an argument is not valid")                                    \
    X(GB_ERROR_NOT_FOUND, 3, "nothing has that name")                                              \
    X(GB_ERROR_ALREADY_EXISTS, 4, "that name is taken")                                            \
    X(GB_ERROR_POLICY, 5, "the policy is not valid")                                               \
    X(GB_ERROR_COMPILE, 6, "a kernel does not compile")                                            \
    X(GB_ERROR_LIMIT, 7, "a stated limit is exceeded")                                             \
    X(GB_ERROR_UNSUPPORTED, 8, "the device or backend cannot do that")                             \
    X(GB_ERROR_NO_DEVICE, 9, "no device can take the work")                                        \
    X(GB_ERROR_OUT_OF_MEMORY, 10, "out of memory")                                                 \
    X(GB_ERROR_BUSY, 11, "the call would have had to wait")                                        \
    X(GB_ERROR_KERNEL, 12, "a kernel failed")                                                      \
    X(GB_ERROR_DEPENDENCY, 13, "the work that should have produced these bytes failed")            \
    X(GB_ERROR_DATA_LOST, 14, "the only copy of these bytes was on a lost device")                 \
    X(GB_ERROR_DEVICE_LOST, 15, "the device is lost")                                              \
    X(GB_ERROR_TRANSIENT, 16, "the driver failed in a way that may pass")                          \
    X(GB_ERROR_TIMEOUT, 17, "the work ran out of time")                                            \
    X(GB_ERROR_DRIVER, 18, "the driver failed")                                                    \
    X(GB_ERROR_CANCELLED, 19, "the work was cancelled")                                            \
    X(GB_ERROR_FORKED, 20, "the runtime belongs to the parent process")                            \
    X(GB_ERROR_SYSTEM, 21, "the operating system refused")                                         \
    X(GB_ERROR_HANDLER, 22, "the actor's handler refused")                                         \
    X(GB_ERROR_DAMAGED, 23, "the file is damaged, or is of another kind")                          \
    X(GB_ERROR_MISMATCH, 24, "the file was saved for something else")                              \
    X(GB_ERROR_DEVICE_FAULT, 25, "the device is lost, and a kernel may be the cause")              \
    X(GB_ERROR_QUOTA, 26, "the tenant's quota or limit is exceeded")

#define GB_STATUS_ENUMERATOR(name, value, text) name = (value),
typedef enum gb_status {
    GB_STATUS_LIST(GB_STATUS_ENUMERATOR) GB_STATUS_MAX = 0x7fffffff
} gb_status;
#undef GB_STATUS_ENUMERATOR

/* The enumerator's own name, such as "GB_ERROR_BUSY". A static string. */
GB_API const char *gb_status_name(gb_status status);

/* A few words on what the status means. A static string. */
GB_API const char *gb_status_message(gb_status status);

/* A sentence with the cause of the calling thread's latest failure; "" before the first. The
 * library owns it, and the thread's next call into the library may replace it. */
GB_API const char *gb_last_error(void);

/* Sets the calling thread's sentence and returns `status`. It lets a function that the runtime
 * calls explain itself: `return gb_fail(GB_ERROR_KERNEL, "row %d is singular", row);`.
 * gb_last_error() may be one of the arguments. Sentences are cut at 4,095 bytes. */
GB_API gb_status gb_fail(gb_status status, const char *format, ...) GB_PRINTF(2);

GB_END_C

#endif
