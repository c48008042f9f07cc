/* Waits for what another thread is sure to bring about. */
#ifndef TESTS_SHARE_WARM_AWAIT_H
#define TESTS_SHARE_WARM_AWAIT_H

#include "support/check.h"

#include "base/os.h"

#define MILLISECOND UINT64_C(1000000)

#define await(condition)                                                                           \
    for (const uint64_t began_ns_ = gbi_now_ns(); !(condition); gbi_sleep_ns(MILLISECOND / 4)) {   \
        if (gbi_now_ns() - began_ns_ > PATIENCE_NS) {                                              \
            fail_test("it never came true that %s", #condition);                                   \
        }                                                                                          \
    }

#endif
