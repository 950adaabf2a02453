/* Loads the stacks of summaries' picks. */
#pragma once

#include "query/source/source.h"

/* As load_stacks, for ids that all have SUMMARY_STACK, in ascending order. A row's base is among
 * them, so nothing further needs loading. */
MUST_CHECK struct error *
summary_load_stacks(struct source_connection *connection, const uint64_t *ids, size_t count,
                    struct error *(*visit)(void *, uint64_t, const struct stack_row *),
                    void *context);
