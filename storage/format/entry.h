/* The kinds of thing that are stored once, by content, and how their rows refer to each other. */
#pragma once

#include "storage/sqlite/database.h"

/* A kind refers only to later kinds, and a stack also to smaller stacks. The store keeps these
 * numbers. */
enum entry_kind {
    ENTRY_PROFILE = 0,
    ENTRY_SERIES = 1,
    ENTRY_RESOURCE = 2,
    ENTRY_SCOPE = 3,
    ENTRY_STACK = 4,
    ENTRY_LOCATION = 5,
    ENTRY_FUNCTION = 6,
    ENTRY_MAPPING = 7,
    ENTRY_SET = 8,
    ENTRY_ATTRIBUTE = 9,
    ENTRY_STRING = 10,
    ENTRY_KINDS,
};

struct entry_table {
    const char *name;
    const char *last_id; /* SQL: the highest id */
    const char *exists;  /* SQL: whether there is a row ?1 */
    const char *ids;     /* SQL: the ids from ?1 up */
    const char *erase;   /* SQL: deletes the rows from ?1 to ?2, both inclusive */
    const char *walk;    /* SQL: the rows below ?1, descending, with the columns that refer */
    const char *columns; /* a letter for each of those: see entry.c */
};

extern const struct entry_table entry_tables[ENTRY_KINDS];

typedef struct error *entry_reference_fn(void *context, enum entry_kind kind, uint64_t id);

/* Calls `refer` for each reference in the current row of the kind's `walk`. Not for profiles. */
MUST_CHECK struct error *entry_references(enum entry_kind kind, struct rows *rows,
                                          entry_reference_fn *refer, void *context);

struct part;
MUST_CHECK struct error *part_references(const struct part *part, entry_reference_fn *refer,
                                         void *context);

/* Takes the next integer from JSON that holds only integers and arrays. False at its end. */
bool next_json_integer(struct text *json, int64_t *number);
