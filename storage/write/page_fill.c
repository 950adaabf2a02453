#include "storage/write/page_fill.h"

#include "storage/format/schema.h"

#define PAGE_HEADER_SIZE 8
#define PAGE_CAPACITY (SCHEMA_PAGE_SIZE - PAGE_HEADER_SIZE)
#define CELL_POINTER_SIZE 2

static size_t bit_count(uint64_t number)
{
    return 64 - (size_t)__builtin_clzll(number | 1);
}

static size_t varint_size(uint64_t number)
{
    return (bit_count(number) + 6) / 7;
}

/* 0 and 1 are types of their own. Others take 1 to 4, 6 or 8 bytes, with their sign. */
static size_t integer_size(int64_t number)
{
    if (number == 0 || number == 1)
        return 0;
    size_t size = bit_count((uint64_t)(number < 0 ? ~number : number)) / 8 + 1;
    return size > 4 ? size + size % 2 : size;
}

size_t page_fill_row_size(const struct column_value *row, size_t columns)
{
    size_t record = 2; /* the size of its header, and a NULL in the rowid's place */
    for (const struct column_value *value = row + 1; value < row + columns; value++) {
        if (value->type == BIND_TEXT || value->type == BIND_BLOB)
            record += varint_size(13 + 2 * value->bytes.size) + value->bytes.size;
        else
            record += 1 + (value->type == BIND_INTEGER ? integer_size(value->integer) : 0);
    }
    return CELL_POINTER_SIZE + varint_size(record) + varint_size((uint64_t)row->integer) + record;
}

size_t page_fill_room(struct page_fill fill)
{
    return PAGE_CAPACITY - MIN(fill.used, PAGE_CAPACITY);
}

void page_fill_add(struct page_fill *fill, size_t row_size)
{
    fill->used = row_size + (row_size <= page_fill_room(*fill) ? fill->used : 0);
}
