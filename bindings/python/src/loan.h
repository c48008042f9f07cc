/* Arrays that are lent to work.
 *
 * A loan is one wrap, for as long as any unsettled work uses it. Loans never overlap. Arrays that
 * overlap in one launch share a loan, and a later launch joins one if it stays within bytes that
 * unsettled work is using, which the program cannot have changed. Otherwise it waits. */
#ifndef GPUBRIDGE_PYTHON_LOAN_H
#define GPUBRIDGE_PYTHON_LOAN_H

#include "binding.h"

/* Keeps an array alive and in place. */
typedef struct gbpy_pin {
    struct gbpy_pin *next;
    Py_buffer view;
    bool writes;
    bool is_direct; /* for a transfer, which takes the address: nothing shares its loan */
} gbpy_pin;

/* As gbpy_borrow. */
gbpy_pin *gbpy_pin_create(PyObject *array, bool writes, const char *what);

/* Frees a list of them, which may run any Python code. */
void gbpy_pins_free(gbpy_pin *pins);

/* One array of one work. */
typedef struct gbpy_use {
    LIST_ENTRY(gbpy_use) link;
    struct gbpy_loan *loan;
    uintptr_t begin;
    uintptr_t end;
    gb_buffer *buffer; /* the loan's wrap, or a view of it */
    bool writes;
    bool is_ending;
} gbpy_use;

/* Whether the array can be lent now. */
bool gbpy_can_lend(gbpy_runtime *runtime, const gbpy_pin *pin);

/* Whether any of these bytes are on loan; or, if `only_closing`, on one that is being returned. */
bool gbpy_is_on_loan(gbpy_runtime *runtime, uintptr_t begin, uintptr_t end, bool only_closing);

/* Fills a use for each array, all of which can be lent. The pins that it takes become NULL. It
 * keeps the GIL. After a failure too, the caller ends each use that has a loan. */
gb_status gbpy_lend(gbpy_runtime *runtime, gbpy_pin **pins, size_t count, gbpy_use *uses);

/* How the work that made a use ended. */
typedef enum gbpy_ending {
    GBPY_REFUSED,
    GBPY_SUCCEEDED,
    GBPY_SUCCEEDED_ON_CPU,
    GBPY_FAILED,
    GBPY_CALLED_OFF /* its kernel may still be running */
} gbpy_ending;

/* Brings the array up to date, but for bytes that other work has yet to write. It lets go of the
 * GIL, and runs no Python code: pins that are done with go on `returned`. */
gb_status gbpy_use_end(gbpy_use *use, gbpy_ending ending, gbpy_pin **returned);

#endif
