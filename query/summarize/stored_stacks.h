/* Reads many rows of _stacks, with all the bases behind them, in one pass down the table. */
#pragma once

#include "query/source/numbering.h"
#include "query/source/query.h"
#include "storage/read/reader.h"
#include "storage/summary/encoding/layer.h"

/* `ids`, which is in `arena`, gains the bases. `places` gets the index in `list` of each. */
MUST_CHECK struct error *stacks_read_with_bases(struct reader *reader, const struct query *query,
                                                struct arena *arena, struct numbering *ids,
                                                struct stack_list *list, u32_vector *places);
