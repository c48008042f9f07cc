/* What is wrong with a job, in plain words, each thing said once for all the ranks that have it. */
#ifndef CLI_REPORT_PROBLEMS_H
#define CLI_REPORT_PROBLEMS_H

#include "job.h"

/* The worst comes first. */
typedef enum gravity { IS_STUCK, IS_INCOMPLETE, IS_WASTEFUL, IS_UNEVEN } gravity;

/* No string is NULL. */
typedef struct problem {
    gravity level;
    const char *title;
    const char *text;
    const char *lines; /* what waits on what, each ending in a newline */
    const char *advice;
    number_set ranks;
    const rank *example; /* the one to look at first, or NULL */
    size_t sequence;
} problem;

typedef struct problem_list {
    problem *items;
    size_t count;
} problem_list;

/* `found` starts as zeros. */
void problems_find(const job *all, problem_list *found);
void problems_finish(problem_list *found);

/* Its parts. The new problem is valid until the next one is added. */
problem *problems_add(problem_list *found, gravity level, const char *title);
void problems_find_stalls(const job *all, problem_list *found);
void problems_find_outliers(const job *all, problem_list *found);

/* With a capital letter. */
const char *sentence(const char *text);

#endif
