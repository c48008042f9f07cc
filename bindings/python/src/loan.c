/* Lends arrays to work without a copy, and takes them back. */
#include "loan.h"

#include <search.h>

/* After work on the CPU, an array this small has so little to come back that the GIL is kept. */
enum { SMALL_BYTES = 65536 };

typedef struct extent {
    uintptr_t begin;
    uintptr_t end;
} extent;

typedef struct gbpy_loan {
    gbpy_errand errand; /* for a release that must wait for a kernel */
    extent bytes;       /* by which the runtime finds it, unless it is empty */
    gbpy_runtime *runtime;
    gb_buffer *wrap; /* NULL for a transfer */
    gbpy_pin *pins;
    LIST_HEAD(, gbpy_use) uses; /* the latest first; none while it is closing */
    bool is_writable;
    bool has_failed;
    bool may_be_running;
} gbpy_loan;

gbpy_pin *gbpy_pin_create(PyObject *array, bool writes, const char *what)
{
    gbpy_pin *pin = PyMem_Malloc(sizeof *pin);
    if (pin == NULL) {
        PyErr_NoMemory();
        return NULL;
    }
    if (gbpy_borrow(array, writes, what, &pin->view) < 0) {
        PyMem_Free(pin);
        return NULL;
    }
    pin->next = NULL;
    pin->writes = writes;
    pin->is_direct = false;
    return pin;
}

void gbpy_pins_free(gbpy_pin *pins)
{
    for (gbpy_pin *next; pins != NULL; pins = next) {
        next = pins->next;
        PyBuffer_Release(&pins->view);
        PyMem_Free(pins);
    }
}

static extent extent_of(const gbpy_pin *pin)
{
    return (extent){(uintptr_t)pin->view.buf, (uintptr_t)pin->view.buf + (size_t)pin->view.len};
}

/* Extents that overlap are equal. */
static int compare(const void *left, const void *right)
{
    const extent *a = left;
    const extent *b = right;
    return a->end <= b->begin ? -1 : b->end <= a->begin;
}

/* The place for `loan` among the few that need no tree, where NULL is a free one. */
static gbpy_loan **near_place(gbpy_runtime *runtime, const gbpy_loan *loan)
{
    for (size_t i = 0; i < GBPY_NEAR_LOANS; i++) {
        if (runtime->near_loans[i] == loan) {
            return &runtime->near_loans[i];
        }
    }
    return NULL;
}

static gbpy_loan *find(gbpy_runtime *runtime, extent bytes)
{
    if (runtime->loan_count == 0 || bytes.begin == bytes.end) {
        return NULL;
    }
    for (size_t i = 0; i < GBPY_NEAR_LOANS; i++) {
        gbpy_loan *loan = runtime->near_loans[i];
        if (loan != NULL && compare(&loan->bytes, &bytes) == 0) {
            return loan;
        }
    }
    char *const *found = tfind(&bytes, &runtime->far_loans, compare);
    return found != NULL ? (gbpy_loan *)(*found - offsetof(gbpy_loan, bytes)) : NULL;
}

static bool enlist(gbpy_loan *loan)
{
    gbpy_loan **place = near_place(loan->runtime, NULL);
    if (place != NULL) {
        *place = loan;
    } else if (tsearch(&loan->bytes, &loan->runtime->far_loans, compare) == NULL) {
        return false;
    }
    loan->runtime->loan_count++;
    return true;
}

static void delist(gbpy_loan *loan)
{
    gbpy_loan **place = near_place(loan->runtime, loan);
    if (place != NULL) {
        *place = NULL;
    } else {
        tdelete(&loan->bytes, &loan->runtime->far_loans, compare);
    }
    loan->runtime->loan_count--;
}

bool gbpy_can_lend(gbpy_runtime *runtime, const gbpy_pin *pin)
{
    const extent bytes = extent_of(pin);
    const gbpy_loan *loan = find(runtime, bytes);
    if (loan == NULL) {
        return true;
    }
    if (pin->is_direct || loan->wrap == NULL || (pin->writes && !loan->is_writable)) {
        return false;
    }
    const gbpy_use *use = NULL;
    LIST_FOREACH (use, &loan->uses, link) {
        if (use->begin <= bytes.begin && bytes.end <= use->end) {
            return true;
        }
    }
    return false;
}

bool gbpy_is_on_loan(gbpy_runtime *runtime, uintptr_t begin, uintptr_t end, bool only_closing)
{
    const gbpy_loan *loan = find(runtime, (extent){begin, end});
    return loan != NULL && (!only_closing || LIST_EMPTY(&loan->uses));
}

/* The bytes of an array, and of all that overlap it, directly or through each other. */
static extent widen(extent bytes, gbpy_pin *const *pins, size_t count)
{
    for (bool has_grown = bytes.begin != bytes.end && count > 1; has_grown;) {
        has_grown = false;
        for (size_t i = 0; i < count; i++) {
            const extent other = pins[i] != NULL ? extent_of(pins[i]) : bytes;
            if (compare(&bytes, &other) == 0 &&
                (other.begin < bytes.begin || other.end > bytes.end)) {
                bytes.begin = other.begin < bytes.begin ? other.begin : bytes.begin;
                bytes.end = other.end > bytes.end ? other.end : bytes.end;
                has_grown = true;
            }
        }
    }
    return bytes;
}

/* It is writable if it can be, so that later work that writes can join it. */
static gb_status wrap(gbpy_loan *loan, bool is_written)
{
    gb_runtime *runtime = loan->runtime->base.handle;
    const void *memory = (const void *)loan->bytes.begin;
    const size_t size_bytes = loan->bytes.end - loan->bytes.begin;
    gb_status status = gb_buffer_wrap(runtime, memory, size_bytes,
                                      loan->is_writable ? GB_READ_WRITE : GB_READ, &loan->wrap);
    if (status != GB_OK && loan->is_writable && !is_written) {
        loan->is_writable = false;
        status = gb_buffer_wrap(runtime, memory, size_bytes, GB_READ, &loan->wrap);
    }
    return status != GB_ERROR_INVALID_ARGUMENT
               ? status
               : gb_fail(status, "an open Buffer wraps memory of this array; pass that Buffer, or "
                                 "close it first");
}

static bool is_within(const gbpy_pin *pin, extent bytes)
{
    const extent own = extent_of(pin);
    return own.begin != own.end && bytes.begin <= own.begin && own.end <= bytes.end;
}

/* For the first of `pins`, and those of the rest that overlap it. NULL after a failure. */
static gbpy_loan *open_loan(gbpy_runtime *runtime, gbpy_pin **pins, size_t count, gb_status *status)
{
    gbpy_pin *first = pins[0];
    gbpy_loan *loan = PyMem_Malloc(sizeof *loan);
    if (loan == NULL) {
        *status = gb_fail(GB_ERROR_OUT_OF_MEMORY, "out of memory");
        return NULL;
    }
    *loan = (gbpy_loan){.bytes = widen(extent_of(first), pins, count),
                        .runtime = runtime,
                        .pins = first,
                        .is_writable = !first->view.readonly};
    bool is_written = first->writes;
    for (size_t i = 1; i < count; i++) {
        if (pins[i] != NULL && is_within(pins[i], loan->bytes)) {
            is_written |= pins[i]->writes;
            loan->is_writable |= !pins[i]->view.readonly;
        }
    }
    *status = first->is_direct ? GB_OK : wrap(loan, is_written);
    if (*status == GB_OK && loan->bytes.begin != loan->bytes.end && !enlist(loan)) {
        gb_buffer_release(loan->wrap);
        *status = gb_fail(GB_ERROR_OUT_OF_MEMORY, "out of memory");
    }
    if (*status != GB_OK) {
        PyMem_Free(loan);
        return NULL;
    }
    pins[0] = NULL;
    for (size_t i = 1; i < count; i++) {
        if (pins[i] != NULL && is_within(pins[i], loan->bytes)) {
            pins[i]->next = loan->pins;
            loan->pins = pins[i];
            pins[i] = NULL;
        }
    }
    return loan;
}

gb_status gbpy_lend(gbpy_runtime *runtime, gbpy_pin **pins, size_t count, gbpy_use *uses)
{
    for (size_t i = 0; i < count; i++) {
        const extent bytes = extent_of(pins[i]);
        uses[i] = (gbpy_use){.begin = bytes.begin, .end = bytes.end, .writes = pins[i]->writes};
    }
    gb_status status = GB_OK;
    for (size_t i = 0; status == GB_OK && i < count; i++) {
        gbpy_use *use = &uses[i];
        gbpy_loan *loan = find(runtime, (extent){use->begin, use->end});
        if (loan == NULL && (loan = open_loan(runtime, pins + i, count - i, &status)) == NULL) {
            break;
        }
        use->loan = loan;
        use->buffer = loan->wrap;
        LIST_INSERT_HEAD(&loan->uses, use, link);
        if (use->begin != loan->bytes.begin || use->end != loan->bytes.end) {
            status = gb_buffer_view(loan->wrap, use->begin - loan->bytes.begin,
                                    use->end - use->begin, &use->buffer);
        }
    }
    return status;
}

static gb_status bring_home(const gbpy_loan *loan, extent bytes)
{
    gb_buffer *view = NULL;
    void *address = NULL;
    gb_status status =
        gb_buffer_view(loan->wrap, bytes.begin - loan->bytes.begin, bytes.end - bytes.begin, &view);
    status = status == GB_OK ? gb_buffer_map(view, GB_READ, &address) : status;
    gb_buffer_release(view);
    return status;
}

/* For a use whose loan goes on. */
static gb_status publish(const gbpy_use *use)
{
    gb_status status = GB_OK;
    for (extent gap = {use->begin, use->end}; status == GB_OK && gap.begin < use->end;) {
        const gbpy_use *other = NULL;
        LIST_FOREACH (other, &use->loan->uses, link) {
            if (other->writes && !other->is_ending && other->end > gap.begin) {
                if (other->begin <= gap.begin) {
                    break;
                }
                gap.end = other->begin < gap.end ? other->begin : gap.end;
            }
        }
        if (other == NULL) {
            GBPY_UNLOCKED(status, bring_home(use->loan, gap));
        }
        gap = (extent){other != NULL ? other->end : gap.end, use->end};
    }
    return status;
}

static void forget(gbpy_loan *loan, gbpy_pin **returned)
{
    if (loan->bytes.begin != loan->bytes.end) {
        delist(loan);
    }
    for (gbpy_pin *pin; (pin = loan->pins) != NULL; *returned = pin) {
        loan->pins = pin->next;
        pin->next = *returned;
    }
    PyMem_Free(loan);
}

static gb_status release_wrap(gbpy_errand *errand)
{
    return gb_buffer_release(((gbpy_loan *)errand)->wrap);
}

static void end_late(gbpy_errand *errand)
{
    gbpy_runtime *runtime = ((gbpy_loan *)errand)->runtime;
    gbpy_pin *returned = NULL;
    forget((gbpy_loan *)errand, &returned);
    runtime->late_loans--;
    gbpy_pins_free(returned);
    gbpy_drop(&runtime->base);
}

gb_status gbpy_use_end(gbpy_use *use, gbpy_ending ending, gbpy_pin **returned)
{
    gbpy_loan *loan = use->loan;
    loan->has_failed |= ending == GBPY_FAILED || ending == GBPY_CALLED_OFF;
    loan->may_be_running |= ending == GBPY_CALLED_OFF && loan->wrap != NULL;
    use->is_ending = true;
    const bool is_last = LIST_FIRST(&loan->uses) == use && LIST_NEXT(use, link) == NULL;
    const bool has_result =
        use->writes && (ending == GBPY_SUCCEEDED || ending == GBPY_SUCCEEDED_ON_CPU);
    gb_status status = has_result && !is_last ? publish(use) : GB_OK;
    if (use->buffer != loan->wrap) {
        gb_buffer_release(use->buffer);
    }
    LIST_REMOVE(use, link);
    use->loan = NULL;
    /* A failure of other work on the array is for that work to report. */
    const bool has_failed = loan->has_failed;
    if (LIST_EMPTY(&loan->uses) && loan->may_be_running) {
        loan->errand = (gbpy_errand){.run = release_wrap, .abandoned = end_late};
        loan->runtime->late_loans++;
        gbpy_hold(&loan->runtime->base);
        gbpy_errand_start(&loan->errand);
    } else if (LIST_EMPTY(&loan->uses)) {
        if (ending == GBPY_SUCCEEDED_ON_CPU && loan->bytes.end - loan->bytes.begin <= SMALL_BYTES) {
            status = gb_buffer_release(loan->wrap);
        } else {
            GBPY_UNLOCKED(status, gb_buffer_release(loan->wrap));
        }
        forget(loan, returned);
    }
    return has_failed || status == GB_ERROR_DEPENDENCY ? GB_OK : status;
}
