/* The table of each kind of entry, and how its rows refer to others. */
#pragma once

#include "model/entry_kind.h"
#include "storage/sqlite/database.h"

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
