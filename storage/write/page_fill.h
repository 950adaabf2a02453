/* Follows how SQLite fills the last page of a table that is only appended to, by the sizes that its
 * file format gives rows.
 *
 * It is never told where a page really ends. But once the rows are cut to fill the pages that it
 * assumes, the real ones fall into step with those within a few pages, and stay so. Being wrong
 * costs only space. */
#pragma once

#include "storage/sqlite/column_value.h"

/* Zeroed is an empty page. */
struct page_fill {
    size_t used;
};

/* The bytes that a row takes in its page. Its first column is the rowid, and none is real. */
size_t page_fill_row_size(const struct column_value *row, size_t columns);

size_t page_fill_room(struct page_fill fill);
/* A row that does not fit begins the next page. */
void page_fill_add(struct page_fill *fill, size_t row_size);
