/* Work that has been submitted from Python, until its outcome is known and its arrays are back.
 *
 * Nothing watches it: it is settled by whoever next waits, polls or submits. */
#ifndef GPUBRIDGE_PYTHON_WORK_H
#define GPUBRIDGE_PYTHON_WORK_H

#include "loan.h"

typedef enum gbpy_work_state {
    GBPY_SUBMITTING,
    GBPY_SUBMITTED,
    GBPY_SETTLING, /* by one thread, which lets go of the GIL meanwhile */
    GBPY_SETTLED   /* and no longer in the runtime's list */
} gbpy_work_state;

typedef struct gbpy_work {
    TAILQ_ENTRY(gbpy_work) link;
    uint64_t serial; /* later work has a higher one */
    gbpy_work_state state;
    unsigned references; /* the list's, and the submitter's or its Event's */
    unsigned waiters;    /* threads that are using `event` without the GIL */
    gb_event *event;
    bool is_transactional;
    gb_status status; /* these three: once it is settling */
    char *message;
    gb_device *device;
    size_t use_count;
    gbpy_use uses[];
} gbpy_work;

void gbpy_work_release(gbpy_work *work);

/* The rest need the runtime entered or held. */

/* Waits until the work is settled, and gives 1; or 0 if the time runs out first. */
int gbpy_work_wait(gbpy_runtime *runtime, gbpy_work *work, uint64_t timeout_ns);

/* Raises a settled work's failure. */
int gbpy_work_check(const gbpy_work *work);

/* False if it has ended already, or is a transfer that has begun. */
bool gbpy_work_cancel(gbpy_work *work);

/* Settles all the work that has finished. */
int gbpy_works_settle(gbpy_runtime *runtime);

/* Waits for the arrays of called-off work, once that has stopped. */
int gbpy_await_returns(gbpy_runtime *runtime);

/* Waits until no work is using this array. */
int gbpy_wait_for_array(gbpy_runtime *runtime, const Py_buffer *view);

/* An Event, which takes over a reference to the work (event.c). */
PyObject *gbpy_event_create(gbpy_runtime *runtime, gbpy_work *work);

#endif
