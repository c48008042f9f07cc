/* Doubly linked lists whose links live inside their members. */
#ifndef GBI_BASE_LIST_H
#define GBI_BASE_LIST_H

#include <stdbool.h>
#include <stddef.h>

#define GBI_CONTAINER(pointer, type, member)                                                       \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

typedef struct gbi_link {
    struct gbi_link *next;
    struct gbi_link *previous;
} gbi_link;

/* All zeros is an empty list. */
typedef struct gbi_list {
    gbi_link *first;
    gbi_link *last;
} gbi_list;

/* The body must not remove `link`. */
#define GBI_LIST_EACH(link, list)                                                                  \
    for (gbi_link * (link) = (list)->first; (link) != NULL; (link) = (link)->next)

static inline bool gbi_list_is_empty(const gbi_list *list)
{
    return list->first == NULL;
}

static inline void gbi_list_append(gbi_list *list, gbi_link *link)
{
    link->next = NULL;
    link->previous = list->last;
    *(list->last != NULL ? &list->last->next : &list->first) = link;
    list->last = link;
}

static inline void gbi_list_prepend(gbi_list *list, gbi_link *link)
{
    link->previous = NULL;
    link->next = list->first;
    *(list->first != NULL ? &list->first->previous : &list->last) = link;
    list->first = link;
}

/* At the end if `next` is NULL. */
static inline void gbi_list_insert_before(gbi_list *list, gbi_link *next, gbi_link *link)
{
    link->next = next;
    link->previous = next != NULL ? next->previous : list->last;
    *(link->previous != NULL ? &link->previous->next : &list->first) = link;
    *(next != NULL ? &next->previous : &list->last) = link;
}

static inline void gbi_list_remove(gbi_list *list, gbi_link *link)
{
    *(link->previous != NULL ? &link->previous->next : &list->first) = link->next;
    *(link->next != NULL ? &link->next->previous : &list->last) = link->previous;
}

/* Removes and returns the first link, or NULL. */
static inline gbi_link *gbi_list_pop(gbi_list *list)
{
    gbi_link *link = list->first;
    if (link != NULL) {
        list->first = link->next;
        *(link->next != NULL ? &link->next->previous : &list->last) = NULL;
    }
    return link;
}

#endif
