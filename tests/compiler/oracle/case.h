/* A case: a file of OpenCL C that says how to launch its kernels, in lines that start with "//!".
 *
 *   run KERNEL GLOBAL[/LOCAL] ARGUMENT...  A launch. Sizes are written as 64, 8x8 or 4x4x2.
 *       ARGUMENT...                        More arguments, if the line is indented.
 *   options OPTION...                      For the whole file.
 *   also BACKEND|all OPTION...             Runs every launch again with these options added.
 *   only BACKEND OPTION...                 The same, in place of the run without them.
 *   refused KERNEL BACKEND WORDS           The backend has to refuse the kernel, or else just its
 *                                          last launch, with these words.
 *   limited KERNEL BACKEND WORDS           The same, but a driver that lacks the limit gives the
 *                                          right result.
 *
 * A BACKEND may also be the start of a device's name.
 *
 *   NAME:TYPE[COUNT]=CONTENTS~TOLERANCE    A buffer. COUNT is `slots` for corpus/slots.clh.
 *   NAME                                   The latest buffer of that name, as the oracle left it.
 *   TYPE=CONTENTS, TYPE[COUNT]=CONTENTS    A number; the bytes of a vector or a struct.
 *   local[BYTES]
 *
 * CONTENTS are "1,2,3" repeated, a progression such as "0,4,...", random numbers such as "-1..1",
 * or "any", which favours the edges of the type. Without them, the bytes are UNWRITTEN_BYTE.
 * TOLERANCE is "4ulp", or a fraction of the larger of 1 and the right value, such as "1e-5".
 * Without one, the bits must match. */
#ifndef TESTS_COMPILER_ORACLE_CASE_H
#define TESTS_COMPILER_ORACLE_CASE_H

#include "compiler/oracle/array.h"
#include "support/scratch.h"

enum { GUARD_BYTES = 4096, GUARD_BYTE = 0x3c, MOST_PER_CASE = 128 };

typedef struct case_argument {
    gb_arg_kind kind;
    size_t local_bytes;
    number_array *array;
    size_t first_use; /* the first argument of its launch that has the same array */
    /* At a buffer's first use: its bytes before and after the oracle's launch. */
    const uint8_t *before;
    const uint8_t *after;
} case_argument;

typedef struct case_launch {
    const char *kernel;
    int line;
    gb_range range;
    case_argument arguments[GB_MAX_ARGS];
    size_t argument_count;
} case_launch;

/* An `also` or an `only` has no kernel, and its words are options. */
typedef struct case_note {
    const char *kernel;
    const char *backend;
    const char *words;
    bool is_only;
    bool is_limit;
} case_note;

typedef struct test_case {
    const char *path;
    const char *options;
    case_launch launches[MOST_PER_CASE];
    size_t launch_count;
    case_note notes[MOST_PER_CASE];
    size_t note_count;
} test_case;

/* In scratch memory. `path` is absolute, and outlives the case. */
test_case *case_read(const char *path);

/* Whether no earlier launch has the same kernel. */
bool is_first_launch(const test_case *source, size_t index);

/* Whether the argument is a buffer that no earlier argument of the launch has given. */
static inline bool is_new_buffer(const case_launch *launch, size_t index)
{
    const case_argument *argument = &launch->arguments[index];
    return argument->kind == GB_ARG_BUFFER && argument->first_use == index;
}

/* With both guards, in whole words. */
static inline size_t guarded_bytes(size_t size_bytes)
{
    return (size_bytes + 3) / 4 * 4 + 2 * GUARD_BYTES;
}

/* A copy with GUARD_BYTES on each side, in scratch memory. It gives the first guard's address,
 * which is a multiple of GUARD_BYTES. */
uint8_t *new_guarded(const uint8_t *bytes, size_t size_bytes);
void check_guards(const test_case *source, const case_launch *launch, const number_array *array,
                  const uint8_t *guarded);

#endif
