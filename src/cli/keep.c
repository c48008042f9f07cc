/* `gpubridge keep`: keeps devices warm, and prints what becomes of them, until it is told to stop.
 */
#include "log.h"
#include "number.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define SECOND_NS UINT64_C(1000000000)
#define LOOK_NS (SECOND_NS / 50)

static uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * SECOND_NS + (uint64_t)now.tv_nsec;
}

/* ---- Options, which are keys of the policy ---- */

/* --device, or else NULL if the policy names some devices, or else every GPU. */
static gb_status choose_selector(const request *given, const gb_policy *policy,
                                 const char **selector)
{
    size_t length = 0;
    TRY(gb_policy_format(policy, NULL, 0, &length));
    char *text = reallocate(NULL, length + 1);
    const gb_status status = gb_policy_format(policy, text, length + 1, &length);
    const bool names_none = status == GB_OK && strstr(text, "\nkeep_warm:\n  devices: []") != NULL;
    *selector = given->device == NULL && names_none ? "gpu" : given->device;
    free(text);
    return status;
}

static gb_status set_keys(const request *given, const char *selector, gb_policy *policy)
{
    TRY(set_key(policy, "device", "keep_warm.devices", selector, true));
    TRY(set_key(policy, "memory", "keep_warm.memory", given->memory, false));
    TRY(set_key(policy, "interval", "keep_warm.interval", given->interval, false));
    return set_key(policy, "threshold", "sharing.busy_threshold", given->threshold, false);
}

/* ---- The devices ---- */

typedef struct kept {
    gb_device *device;
    const char *selector;
    gb_keep_warm_info info; /* as last printed */
} kept;

typedef struct watch {
    kept *cards;
    size_t count;
    uint64_t began_ns;
} watch;

static gb_status find_kept(gb_runtime *runtime, watch *self)
{
    for (size_t i = 0; i < gb_device_count(runtime); i++) {
        gb_keep_warm_info info = {.struct_size = sizeof info};
        TRY(gb_keep_warm_get_info(gb_device_get(runtime, i), &info));
        if (info.device == NULL) {
            continue;
        }
        gb_device_info device = {.struct_size = sizeof device};
        TRY(gb_device_get_info(info.device, &device));
        /* A policy would make do with less memory than was asked for, and a call refuses. */
        TRY(gb_keep_warm_start(info.device, NULL));
        self->cards = reallocate(self->cards, (self->count + 1) * sizeof *self->cards);
        self->cards[self->count++] = (kept){.device = info.device, .selector = device.selector};
    }
    return GB_OK;
}

static gb_status choose_devices(const char *selector, gb_runtime *runtime, watch *self)
{
    gb_device *device = NULL;
    const gb_status status = selector != NULL ? find_device(runtime, selector, &device) : GB_OK;
    if (status == GB_ERROR_NO_DEVICE) {
        return FAIL("%s; --device takes a selector that `gpubridge devices` lists",
                    gb_last_error());
    }
    TRY(status);
    TRY(find_kept(runtime, self));
    return self->count != 0
               ? GB_OK
               : FAIL("no device of `keep_warm.devices` can be used; `gpubridge devices` says why");
}

/* ---- Watching ---- */

static void print_state(const watch *self, const kept *card)
{
    const gb_keep_warm_info *info = &card->info;
    printf("%8.1f s  %-10s %s", (double)(now_ns() - self->began_ns) / SECOND_NS, card->selector,
           gb_keep_warm_state_name(info->state));
    if (info->state == GB_KEEP_WARM_ON) {
        printf(": holding %.6g MiB, with a kernel every %.6g s",
               (double)info->held_bytes / (1 << 20), (double)info->interval_ns / SECOND_NS);
    } else if (info->state == GB_KEEP_WARM_OFF) {
        printf(": %llu kernel%s run", (unsigned long long)info->kernels,
               info->kernels == 1 ? " was" : "s were");
    }
    printf("%s%s\n",
           info->reason[0] == '\0'          ? ""
           : info->state == GB_KEEP_WARM_ON ? "; "
                                            : ": ",
           info->reason);
}

static gb_status print_changes(const watch *self)
{
    for (kept *card = self->cards; card < self->cards + self->count; card++) {
        const gb_keep_warm_info last = card->info;
        card->info.struct_size = sizeof card->info;
        TRY(gb_keep_warm_get_info(card->device, &card->info));
        if (card->info.state != last.state ||
            (card->info.reason[0] == '\0') != (last.reason[0] == '\0')) {
            print_state(self, card);
        }
    }
    return fflush(stdout) == 0 ? GB_OK
                               : FAIL("cannot write to standard output: %s", strerror(errno));
}

static bool are_all_retired(const watch *self)
{
    for (size_t i = 0; i < self->count; i++) {
        gb_device_info info = {.struct_size = sizeof info};
        if (self->cards[i].info.state != GB_KEEP_WARM_UNAVAILABLE ||
            gb_device_get_info(self->cards[i].device, &info) != GB_OK ||
            info.health != GB_HEALTH_RETIRED) {
            return false;
        }
    }
    return true;
}

static gb_status check_states(const watch *self)
{
    for (const kept *card = self->cards; card < self->cards + self->count; card++) {
        if (card->info.state == GB_KEEP_WARM_FAILED ||
            card->info.state == GB_KEEP_WARM_UNAVAILABLE) {
            return FAIL("%s could not be kept warm: %s", card->selector, card->info.reason);
        }
    }
    return GB_OK;
}

static gb_status keep(watch *self, uint64_t duration_ns, const sigset_t *signals)
{
    self->began_ns = now_ns();
    for (bool is_over = false;;) {
        TRY(print_changes(self));
        const uint64_t elapsed_ns = now_ns() - self->began_ns;
        if (is_over || elapsed_ns >= duration_ns || are_all_retired(self)) {
            break;
        }
        const uint64_t left_ns = duration_ns - elapsed_ns;
        const struct timespec pause = {.tv_nsec = (long)(left_ns < LOOK_NS ? left_ns : LOOK_NS)};
        is_over = sigtimedwait(signals, NULL, &pause) > 0;
    }
    /* A second signal ends the program at once, should a driver be slow to let go. */
    sigprocmask(SIG_UNBLOCK, signals, NULL);
    outcome result = {GB_OK, ""};
    outcome_add(&result, check_states(self));
    for (size_t i = 0; i < self->count; i++) {
        outcome_add(&result, gb_keep_warm_stop(self->cards[i].device));
    }
    outcome_add(&result, print_changes(self));
    return outcome_end(&result);
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* The command itself tells of changes of state, and of a selector of its own, which is `user`. */
static void print_log(void *user, gb_log_level level, const char *component, const char *message)
{
    if (!starts_with(message, "keep-warm on ") &&
        (user == NULL || !starts_with(message, "`keep_warm.devices`"))) {
        log_print(NULL, level, component, message);
    }
}

static gb_status run(const char *selector, const gb_policy *policy, uint64_t duration_ns)
{
    /* Before any driver starts a thread, so that none of those takes the signal. */
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, NULL);

    gb_runtime *runtime = NULL;
    TRY(gb_runtime_create(
        GB_DESC(gb_runtime_desc, .policy = policy, .log = print_log, .log_user = (void *)selector),
        &runtime));
    watch self = {NULL, 0, 0};
    outcome result = {GB_OK, ""};
    outcome_add(&result, choose_devices(selector, runtime, &self));
    if (result.status == GB_OK) {
        outcome_add(&result, keep(&self, duration_ns, &signals));
    }
    outcome_add(&result, gb_runtime_destroy(runtime));
    log_finish(result.status != GB_OK ? result.sentence : NULL);
    free(self.cards);
    return outcome_end(&result);
}

gb_status command_keep(const request *given)
{
    uint64_t duration_ns = GB_WAIT_FOREVER;
    if (given->duration != NULL && time_read(given->duration, &duration_ns) != GB_OK) {
        return REFUSE("--duration: %s", gb_last_error());
    }
    gb_policy *policy = NULL;
    TRY(choose_policy(given, &policy));
    const char *selector = NULL;
    gb_status status = choose_selector(given, policy, &selector);
    status = status == GB_OK ? set_keys(given, selector, policy) : status;
    status = status == GB_OK ? run(selector, policy, duration_ns) : status;
    gb_policy_destroy(policy);
    return status;
}
