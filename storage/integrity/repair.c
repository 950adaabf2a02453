/* The numbers here are those of SQLite's file format. */
#include "storage/integrity/repair.h"

#include "storage/format/definitions.h"
#include "storage/format/schema.h"

#define FILE_HEADER_SIZE 100
#define MAX_DEPTH 8

enum page_type {
    TABLE_INTERIOR = 5,
    TABLE_LEAF = 13,
};

/* A page of the pointer map has a type and a parent for each of the pages that follow it. */
#define MAP_ENTRY_SIZE 5
#define MAP_SPAN (SCHEMA_PAGE_SIZE / MAP_ENTRY_SIZE + 1)
#define MAP_ROOT 1
#define MAP_CHILD 5
/* It is never used, since it holds the bytes that are locked. */
#define LOCK_PAGE (GIB / SCHEMA_PAGE_SIZE + 1)

struct page {
    uint32_t number;
    uint8_t bytes[SCHEMA_PAGE_SIZE + 32]; /* a cell that starts at the end stays within it */
};

struct subtree {
    int64_t last_key;
    uint32_t page; /* 0 if it has no rows */
};

typedef VECTOR(struct subtree) subtree_vector;

static uint32_t get_number(const uint8_t *at, size_t size)
{
    uint32_t number = 0;
    while (size--)
        number = number << 8 | *at++;
    return number;
}

static void put_number(uint8_t *at, size_t size, uint32_t number)
{
    for (; size--; number >>= 8)
        at[size] = (uint8_t)number;
}

static int64_t take_key(const uint8_t **at)
{
    uint64_t key = 0;
    for (int i = 0; i < 8; i++) {
        uint8_t byte = *(*at)++;
        key = key << 7 | (byte & 127);
        if (byte < 128)
            return (int64_t)key;
    }
    return (int64_t)(key << 8 | *(*at)++);
}

/* Writes a key so that it ends at `end`, and returns where it starts. No id needs more than 56
 * bits.
 */
static uint8_t *put_key_before(uint8_t *end, int64_t key)
{
    uint64_t rest = (uint64_t)MIN(MAX(key, 0), (INT64_C(1) << 56) - 1);
    *--end = rest & 127;
    while (rest >>= 7)
        *--end = (uint8_t)(rest | 128);
    return end;
}

static uint8_t *header_of(struct page *page)
{
    return page->bytes + (page->number == 1 ? FILE_HEADER_SIZE : 0);
}

static struct error *read_page(struct overlay *overlay, uint32_t number, struct page *page)
{
    *page = (struct page){.number = number};
    return number && number <= overlay_page_count(overlay)
               ? overlay_read_page(overlay, number, page->bytes)
               : NULL;
}

/* 0 if its header makes no sense for this type. */
static size_t count_cells(struct page *page, enum page_type type)
{
    size_t count = get_number(header_of(page) + 3, 2);
    return header_of(page)[0] == type && count <= SCHEMA_PAGE_SIZE / 6 ? count : 0;
}

static const uint8_t *cell_of(struct page *page, size_t index)
{
    const uint8_t *pointers = header_of(page) + (header_of(page)[0] == TABLE_LEAF ? 8 : 12);
    return page->bytes + get_number(pointers + 2 * index, 2) % SCHEMA_PAGE_SIZE;
}

static bool list_own_children(struct page *page, struct arena *arena, subtree_vector *children)
{
    size_t count = count_cells(page, TABLE_INTERIOR);
    for (size_t i = 0; i <= count; i++) {
        const uint8_t *pointer = i < count ? cell_of(page, i) : header_of(page) + 8;
        if (!vector_push(arena, children, (struct subtree){.page = get_number(pointer, 4)}))
            return false;
    }
    return true;
}

static struct error *list_mapped_children(struct overlay *overlay, uint32_t parent,
                                          struct arena *arena, subtree_vector *children)
{
    for (uint32_t start = 2; start <= overlay_page_count(overlay); start += MAP_SPAN) {
        struct page map;
        struct error *err = read_page(overlay, start + (start == LOCK_PAGE), &map);
        if (err)
            return err;
        for (uint32_t i = 0; map.number + 1 + i < start + MAP_SPAN; i++) {
            const uint8_t *entry = map.bytes + (size_t)i * MAP_ENTRY_SIZE;
            if (entry[0] == MAP_CHILD && get_number(entry + 1, 4) == parent &&
                !vector_push(arena, children, (struct subtree){.page = map.number + 1 + i}))
                return error_no_memory();
        }
    }
    return NULL;
}

static int compare_subtrees(const void *a, const void *b)
{
    int64_t first = ((const struct subtree *)a)->last_key;
    int64_t second = ((const struct subtree *)b)->last_key;
    return (first > second) - (first < second);
}

/* With no children, it becomes an empty leaf. Those that do not fit are left out. */
static struct error *write_parent(struct overlay *overlay, struct page *page,
                                  const subtree_vector *children)
{
    uint8_t *header = header_of(page), *content = page->bytes + SCHEMA_PAGE_SIZE;
    memset(header, 0, (size_t)(content - header));
    size_t count = 0;
    for (; count + 1 < children->count && header + 12 + 2 * count + 14 < content; count++) {
        content = put_key_before(content, children->items[count].last_key) - 4;
        put_number(content, 4, children->items[count].page);
        put_number(header + 12 + 2 * count, 2, (uint32_t)(content - page->bytes));
    }
    header[0] = children->count ? TABLE_INTERIOR : TABLE_LEAF;
    put_number(header + 3, 2, (uint32_t)count);
    put_number(header + 5, 2, (uint32_t)(content - page->bytes));
    if (children->count)
        put_number(header + 8, 4, children->items[count].page);
    return overlay_write_page(overlay, page->number, page->bytes);
}

/* Only page 1 may be a parent of one child. */
static struct error *replace_by_only_child(struct overlay *overlay, struct page *page,
                                           uint32_t child)
{
    uint32_t number = page->number;
    struct error *err = read_page(overlay, child, page);
    return err ? err : overlay_write_page(overlay, number, page->bytes);
}

/* NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it. */
static struct error *repair_tree(struct overlay *overlay, struct subtree *tree, int depth)
{
    struct page page;
    struct error *err = read_page(overlay, tree->page, &page);
    size_t leaf_cells = count_cells(&page, TABLE_LEAF);
    if (err || leaf_cells) {
        const uint8_t *cell = cell_of(&page, leaf_cells ? leaf_cells - 1 : 0);
        take_key(&cell); /* the size of the row */
        tree->last_key = take_key(&cell);
        return err;
    }
    if (depth == MAX_DEPTH || (depth && tree->page < 3)) {
        tree->page = 0;
        return NULL;
    }

    SCOPED(arena_deinit) struct arena arena = {0};
    subtree_vector children = {0};
    bool is_sound = count_cells(&page, TABLE_INTERIOR);
    if (is_sound && !list_own_children(&page, &arena, &children))
        return error_no_memory();
    if (!is_sound && (err = list_mapped_children(overlay, page.number, &arena, &children)))
        return err;
    size_t kept = 0;
    for (size_t i = 0; i < children.count; i++) {
        if ((err = repair_tree(overlay, &children.items[i], depth + 1)))
            return err;
        if (children.items[i].page)
            children.items[kept++] = children.items[i];
    }
    bool is_unchanged = is_sound && kept == children.count;
    children.count = kept;
    if (!is_sound)
        vector_sort(&children, compare_subtrees);
    *tree = kept ? (struct subtree){vector_last(&children)->last_key, page.number}
                 : (struct subtree){0};
    if (is_unchanged || (!kept && depth))
        return NULL;
    return kept == 1 && page.number != 1
               ? replace_by_only_child(overlay, &page, children.items[0].page)
               : write_parent(overlay, &page, &children);
}

/* The new header has no free pages and no pointer map, so that new tables simply go at the end. */
static struct error *rewrite_header(struct overlay *overlay)
{
    static const char magic[] = "SQLite format 3";
    struct page first, map;
    struct error *err;
    if ((err = read_page(overlay, 1, &first)) || (err = read_page(overlay, 2, &map)))
        return err;
    bool is_ours = get_number(first.bytes + 68, 4) == SCHEMA_APPLICATION_ID;
    if (!is_ours && map.bytes[0] != MAP_ROOT)
        return error_new(ERROR_INVALID, "it is not a profstore database");

    memset(first.bytes, 0, FILE_HEADER_SIZE);
    memcpy(first.bytes, magic, sizeof(magic));
    put_number(first.bytes + 16, 2, SCHEMA_PAGE_SIZE);
    memcpy(first.bytes + 18, (const uint8_t[]){1, 1, 0, 64, 32, 32}, 6); /* fixed by the format */
    put_number(first.bytes + 44, 4, 4);                                  /* the schema format */
    put_number(first.bytes + 56, 4, SQLITE_UTF8);
    put_number(first.bytes + 60, 4, SCHEMA_VERSION);
    put_number(first.bytes + 68, 4, SCHEMA_APPLICATION_ID);
    return overlay_write_page(overlay, 1, first.bytes);
}

static struct error *list_roots(struct overlay *overlay, struct arena *arena, u32_vector *roots)
{
    SCOPED(database_close) struct database db = {0};
    int64_t has_parts;
    struct error *err;
    if ((err = overlay_connect(overlay, true, &db)) ||
        (err = database_script(&db, "PRAGMA writable_schema = ON; DELETE FROM sqlite_schema "
                                    "WHERE type != 'table' AND sql IS NOT NULL")) ||
        (err = database_integer(&db, &has_parts,
                                "SELECT count(*) = 3 FROM sqlite_schema "
                                "WHERE name IN ('_strings', '_stacks', '_parts')",
                                "")))
        return err;
    if (!has_parts)
        return error_new(ERROR_FAILED, "its list of tables is destroyed; restore a backup");
    SCOPED(rows_deinit)
    struct rows rows = rows_start(&db,
                                  "SELECT rootpage FROM sqlite_schema WHERE type = 'table' "
                                  "AND sql NOT LIKE '%WITHOUT ROWID'",
                                  "");
    while (rows_next(&rows))
        if (!vector_push(arena, roots, (uint32_t)rows_integer(&rows, 0)))
            return error_no_memory();
    return rows_finish(&rows);
}

static struct error *add_new_tables(struct overlay *overlay)
{
    SCOPED(database_close) struct database db = {0};
    int64_t is_current;
    struct error *err;
    if ((err = overlay_connect(overlay, true, &db)) ||
        (err = database_integer(&db, &is_current,
                                "SELECT 1 FROM pragma_table_info('_store') "
                                "WHERE name = 'checksummed_from'",
                                "")))
        return err;
    return is_current ? NULL : definitions_add_format_2(&db);
}

struct error *repair_tables(struct overlay *overlay)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    u32_vector roots = {0};
    struct error *err;
    if ((err = rewrite_header(overlay)) ||
        (err = repair_tree(overlay, &(struct subtree){.page = 1}, 0)) ||
        (err = list_roots(overlay, &arena, &roots)))
        return err;
    vector_each (root, &roots)
        if ((err = repair_tree(overlay, &(struct subtree){.page = *root}, 0)))
            return err;
    return add_new_tables(overlay);
}
