/* The steps that every way of launching a kernel shares. */
#ifndef GBI_RUNTIME_LAUNCH_H
#define GBI_RUNTIME_LAUNCH_H

#include "runtime/runtime.h"
#include "schedule/placement.h"

/* A gb_launch_desc, checked. */
typedef struct gbi_launch_request {
    gb_range range;
    gbi_manner manner;
    gbi_target target;
    uint64_t timeout_ns;
    bool is_transactional;
    bool is_paced; /* the caller keeps within its tenant's `max_queued` by itself */
    bool has_trace;
    gb_trace_context trace;
} gbi_launch_request;

static inline const gb_trace_context *gbi_trace_context_of(const gbi_launch_request *request)
{
    return request->has_trace ? &request->trace : NULL;
}

/* `desc` may be NULL. It needs no lock. */
gb_status gbi_launch_request_read(gbi_launch_request *request, const gb_launch_desc *desc);

/* Is shown each step of a launch that will not be submitted, with the lock held. `status` is what
 * gbi_set_candidates gave, and what `inspect` returns takes its place. */
typedef struct gbi_inspector {
    gb_status (*inspect)(struct gbi_inspector *inspector, gbi_task *task, const gb_range *range,
                         const gbi_target *target, gb_status status);
} gbi_inspector;

/* Makes the launch's tasks, and discards them. Gives what the launch would be refused with. Call it
 * unlocked. */
gb_status gbi_rehearse_launch(gbi_invocation *invocation, const gbi_launch_request *request,
                              gbi_inspector *inspector);

/* Makes the launch's tasks, which the caller is to discard even after a failure. Call it unlocked.
 * It returns with the lock held. */
gb_status gbi_gather_launch(gbi_invocation *invocation, const gbi_target *target, gbi_list *tasks);

/* gb_launch, once the handle and the descriptor have been checked. Call it unlocked. */
gb_status gbi_launch_as_requested(gb_kernel *kernel, const gbi_launch_request *request,
                                  const gb_arg *args, size_t arg_count, gb_event **event);

/* The rest want the lock. */

/* prepare.c: loads a built-in plan's steps on each of `devices`. It may unlock. */
gb_status gbi_prepare_plan(gb_kernel *kernel, const char *selector, gbi_device_set devices);

/* Makes the launch's task, with its candidates. After a failure it may be in `tasks` all the same.
 */
gb_status gbi_add_launch(gb_runtime *runtime, const gbi_invocation *invocation,
                         const gbi_target *target, gbi_list *tasks);

/* Submits the tasks if `status` is GB_OK, discards them otherwise, and unlocks. */
gb_status gbi_conclude_launch(gb_runtime *runtime, gb_status status, gbi_list *tasks,
                              const gbi_launch_request *request, gb_event **event);

#endif
