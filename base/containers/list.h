/* An intrusive, doubly linked list. Zeroed is empty, and so is an item's link in no list. */
#pragma once

#include "base/base.h"

/* Both the head of a list and the link in each item: see CONTAINER_OF. */
struct list {
    struct list *next, *previous;
};

static inline bool list_is_empty(const struct list *list)
{
    return !list->next || list->next == list;
}

/* The item after `link`, or NULL. After the head comes the first. */
static inline struct list *list_next(const struct list *list, const struct list *link)
{
    return link->next == list ? NULL : link->next;
}

static inline struct list *list_first(const struct list *list)
{
    return list_next(list, list);
}

static inline struct list *list_last(const struct list *list)
{
    return list_is_empty(list) ? NULL : list->previous;
}

static inline void list_append(struct list *list, struct list *link)
{
    *link = (struct list){list, list->previous ? list->previous : list};
    link->previous->next = list->previous = link;
}

static inline void list_prepend(struct list *list, struct list *link)
{
    list_append(list_is_empty(list) ? list : list->next, link);
}

/* Moves the items of `from` to the end of `list`. */
static inline void list_splice(struct list *list, struct list *from)
{
    for (struct list *link = list_first(from), *next; link; link = next) {
        next = list_next(from, link);
        list_append(list, link);
    }
    *from = (struct list){0};
}

/* Does nothing if it is in no list. */
static inline void list_remove(struct list *link)
{
    if (link->next) {
        link->next->previous = link->previous;
        link->previous->next = link->next;
    }
    *link = (struct list){0};
}

/* Removes the first item. NULL if there is none. */
static inline struct list *list_pop(struct list *list)
{
    struct list *first = list_first(list);
    if (first)
        list_remove(first);
    return first;
}
