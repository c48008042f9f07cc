/* Chooses one device for all of a plan's steps, and learns what the whole plan takes there.
 *
 * A plan has a program on each device, with no code, which holds its times. They are the sums of
 * its steps' own, so they are as proof against noise as those are. For a device that runs kernels
 * by ID, the plan itself is the only step. */
#include "schedule/venue.h"

#include "schedule/loader.h"

/* What the steps of one launch have come to so far. */
typedef struct gbi_account {
    gbi_program *program; /* the plan's, whose kernel it holds */
    double work;
    double items;
    double usual_ns;
    uint32_t open_steps;
    uint8_t steadiness; /* the least */
    bool has_run;
    bool is_partial; /* a step failed, ran elsewhere, or is still unmeasured */
} gbi_account;

/* None if that is still open. */
static gbi_device_set destination_of(const gbi_task *task)
{
    const gbi_launch *launch = &task->as.launch;
    const gbi_device_set set = task->device != NULL     ? task->device->bit
                               : launch->part.home != 0 ? launch->part.home
                                                        : launch->candidates;
    return (set & (set - 1)) == 0 ? set : 0;
}

/* A launch is placed once the work before it has been, and a plan cannot wait for that. So it goes
 * by where that work is bound. */
static void foresee_writers(gbi_venue *venue)
{
    gbi_task *whole = venue->whole;
    for (uint32_t i = 0; i < whole->uses.count; i++) {
        const gbi_use *use = &whole->uses.items[i];
        gbi_range_node *node = gbi_range_tree_first(&use->storage->writers, use->range, 0);
        const gbi_task *writer = node != NULL ? GBI_CONTAINER(node, gbi_claim, node)->task : NULL;
        venue->makers[i] = NULL;
        if (writer == NULL || writer->kind != GBI_TASK_LAUNCH) {
            continue;
        }
        const gbi_device_set bound = destination_of(writer);
        whole->unfinished = 1;
        whole->predecessor_devices |= bound;
        if (bound != 0 && !writer->has_begun && gbi_range_covers(node->range, use->range)) {
            venue->makers[i] = whole->scheduler->devices->all[gbi_first_index(bound)];
        }
    }
    whole->as.launch.booking.makers = venue->makers;
}

/* It takes over the reference. */
static void rule_out(gbi_venue *venue, const gb_device *device, gbi_failure *excuse)
{
    gbi_launch *launch = &venue->whole->as.launch;
    venue->unfit |= device->bit;
    launch->candidates &= ~device->bit;
    launch->may_fall_back = launch->may_fall_back && !gbi_is_cpu(device);
    gbi_failure_replace(&venue->excuse, excuse);
}

/* Those of `set` that are worth recording for in the hope of no wait. */
static gbi_device_set likely_ready(const gbi_venue *venue, gbi_device_set set)
{
    gbi_device_set ready = 0;
    GBI_EACH_DEVICE (i, set) {
        const gbi_program *program = venue->whole->as.launch.kernel->programs[i];
        ready |= gbi_seems_ready(program) ? program->device->bit : 0;
    }
    return ready & ~venue->unready;
}

/* It leaves `device` as it is if there is no other. */
static void choose_next(gbi_venue *venue)
{
    gbi_task *whole = venue->whole;
    for (gbi_device_set set; (set = gbi_eligible_devices(whole)) != 0;) {
        const gbi_device_set ready = venue->awaited != NULL ? likely_ready(venue, set) : set;
        const gbi_choice choice = gbi_choose(whole, ready != 0 ? ready : venue->awaited->bit);
        const gb_status status = gbi_check_fit(whole, choice.program);
        if (status == GB_OK || ready == 0) {
            if (ready != 0 || choice.program->device != venue->device) {
                venue->choice = choice;
            }
            venue->device = choice.program->device;
            venue->is_final = ready == 0;
            return;
        }
        rule_out(venue, choice.program->device, gbi_failure_capture(status));
    }
    venue->is_final = true;
}

gb_status gbi_venue_open(gbi_venue *venue, gbi_scheduler *scheduler,
                         const gbi_invocation *invocation, const gbi_target *target)
{
    gb_kernel *kernel = invocation->kernel;
    gb_device *const *devices = scheduler->devices->all;
    gbi_device_set allowed = 0;
    bool may_fall_back = false;
    GBI_TRY(gbi_allowed_devices(scheduler, kernel, target, &allowed, &may_fall_back));
    allowed |= may_fall_back ? GBI_CPU_BIT : 0;
    const gbi_device_set able = allowed & kernel->runnable & ~kernel->broken;
    if (able == 0) {
        return gbi_explain_unrunnable(scheduler, kernel, target, allowed);
    }
    const gbi_device_set home = able & target->home;
    venue->device = devices[gbi_first_index(home != 0 ? home : able)];
    /* A plan that was sent whole can be suspect while its steps are not. */
    if ((home != 0 || scheduler->devices->usable == GBI_CPU_BIT) && !kernel->is_suspect) {
        return GB_OK;
    }
    gbi_task *whole = NULL;
    GBI_TRY(gbi_task_create_launch(scheduler, invocation, &whole));
    whole->as.launch.booking.is_outline = true;
    venue->whole = whole;
    venue->choice = (gbi_choice){.program = kernel->programs[venue->device->index]};
    venue->unready = venue->unfit = 0;
    venue->excuse = NULL;
    venue->awaited = NULL;
    venue->is_final = true;
    GBI_TRY(gbi_set_candidates(whole, target));
    foresee_writers(venue);
    choose_next(venue);
    return GB_OK;
}

/* The step's program on the venue's device, or NULL if it is to be placed by itself. */
static gbi_program *program_at(const gbi_venue *venue, gbi_link *link)
{
    const gbi_launch *launch = &gbi_task_of_link(link)->as.launch;
    return launch->part.home == venue->device->bit ? launch->kernel->programs[venue->device->index]
                                                   : NULL;
}

static gb_status check_steps(const gbi_venue *venue, gbi_link *first, bool *is_ready)
{
    const gbi_device_set bit = venue->device->bit;
    for (gbi_link *link = first; link != NULL; link = link->next) {
        const gbi_program *program = program_at(venue, link);
        if (program != NULL) {
            GBI_TRY(program->kernel->broken & bit ? gbi_failure_raise(program->failure)
                                                  : gbi_check_fit(gbi_task_of_link(link), program));
            *is_ready = *is_ready && (program->kernel->loaded & bit);
        }
    }
    return GB_OK;
}

/* All at once: left to themselves, each would start only when the one before it had run. */
static void start_loads(const gbi_venue *venue, gbi_link *first)
{
    for (gbi_link *link = first; link != NULL; link = link->next) {
        gbi_program *program = program_at(venue, link);
        if (program != NULL && !(program->kernel->loaded & venue->device->bit)) {
            gbi_load_when_worthwhile(venue->whole->scheduler, program);
        }
    }
}

static bool may_pass_elsewhere(gb_status status)
{
    return status == GB_ERROR_UNSUPPORTED || status == GB_ERROR_LIMIT ||
           status == GB_ERROR_NO_DEVICE || status == GB_ERROR_OUT_OF_MEMORY ||
           status == GB_ERROR_COMPILE;
}

bool gbi_venue_stands(gbi_venue *venue, gbi_link *first, gb_status status, bool is_rehearsal)
{
    gb_device *device = venue->device;
    if (venue->is_final || (status != GB_OK && !may_pass_elsewhere(status))) {
        return true;
    }
    bool is_ready = true;
    status = status == GB_OK ? check_steps(venue, first, &is_ready) : status;
    if (status != GB_OK) {
        rule_out(venue, device, gbi_failure_capture(status));
    } else if (is_ready) {
        return true;
    } else {
        venue->unready |= device->bit;
        venue->awaited = venue->awaited != NULL ? venue->awaited : device;
        if (venue->awaited == device && !is_rehearsal) {
            start_loads(venue, first);
        }
    }
    choose_next(venue);
    return venue->device == device;
}

void gbi_venue_commit(gbi_venue *venue, gbi_link *first)
{
    const gbi_launch *whole = &venue->whole->as.launch;
    if (venue->choice.why != NULL) {
        gbi_record_choice(venue->whole, &venue->choice);
        gbi_log(&venue->device->context->logger, GBI_LOG_SCHEDULE, GB_LOG_DEBUG,
                "the plan '%s' goes to %s: %s", whole->kernel->id, venue->device->selector,
                venue->choice.why);
    }
    if (gbi_runs_by_id(venue->device)) {
        /* It is one launch there, which is timed like any. */
        gbi_task_of_link(first)->as.launch.booking.is_trial = venue->choice.is_trial;
        return;
    }
    gbi_account *account = malloc(sizeof *account);
    if (account == NULL) {
        return; /* nothing is learned from this launch */
    }
    *account = (gbi_account){.program = venue->choice.program,
                             .work = whole->work,
                             .items = whole->items,
                             .steadiness = GBI_STEADY_RUNS};
    for (gbi_link *link = first; link != NULL; link = link->next) {
        gbi_booking *booking = &gbi_task_of_link(link)->as.launch.booking;
        if (booking->account == NULL) {
            booking->account = account;
            booking->is_trial = venue->choice.is_trial && program_at(venue, link) != NULL;
            account->open_steps++;
        }
    }
    if (account->open_steps == 0) {
        free(account);
        return;
    }
    whole->kernel->references++;
}

void gbi_venue_close(gbi_venue *venue)
{
    if (venue->whole != NULL) {
        gbi_failure_release(venue->excuse);
        gbi_task_drop_holdings(venue->whole);
        gbi_task_free(venue->whole);
    }
}

/* A step that has no variant for the plan's device counts with its time wherever it ran. */
static void add_step(gbi_account *account, const gbi_task *step)
{
    const gbi_launch *launch = &step->as.launch;
    const gb_device *device = account->program->device;
    if (step->device == NULL || step->failure != NULL ||
        (step->device != device && (launch->kernel->runnable & device->bit))) {
        account->is_partial = true;
        return;
    }
    gbi_basis basis = GBI_GUESSED;
    const gbi_timing *timing = &launch->program->timings[gbi_size_class(launch->work)];
    account->usual_ns += gbi_usual_ns(launch->program, launch->work, launch->items, &basis);
    account->steadiness = (uint8_t)gbi_min(account->steadiness, timing->steadiness);
    account->is_partial |= basis != GBI_MEASURED;
    account->has_run = true;
}

void gbi_account_close_step(gbi_task *step)
{
    gbi_account *account = step->as.launch.booking.account;
    step->as.launch.booking.account = NULL;
    add_step(account, step);
    if (--account->open_steps != 0) {
        return;
    }
    account->program->runs += account->has_run;
    if (!account->is_partial) {
        gbi_record_plan(account->program, account->work, account->items, account->usual_ns,
                        account->steadiness);
    }
    gbi_kernel_release(account->program->kernel);
    free(account);
}
