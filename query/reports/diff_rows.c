#include "query/reports/diff_rows.h"

void diff_rows_init(struct diff_rows *rows, struct session *session,
                    const struct query_options *options)
{
    *rows = (struct diff_rows){session_arena(session), options, options->by.count,
                               .naming = naming_for(session, options)};
    sorter_init(&rows->groups, session_spool_options(session, 1), 0);
}

void diff_rows_deinit(struct diff_rows *rows)
{
    sorter_deinit(&rows->groups);
    arena_deinit(&rows->arena);
}

void compared_row_add(struct compared_row *row, struct diff_source source, int64_t self,
                      int64_t total)
{
    if (!source.is_replicate) {
        row->row.self[source.side] = self;
        row->row.total[source.side] = total;
        return;
    }
    const int64_t values[] = {self, total};
    for (int i = 0; i < 2 && source.exposure > 0; i++)
        contrast_add_replicate(&row->contrasts[i], source.side, source.scale * (double)values[i],
                               source.exposure);
}

static struct error *add_function(struct diff_rows *rows, struct diff_source source,
                                  struct symbol_sum sum)
{
    uint32_t symbol = symbol_of(&rows->naming, sum.frame), *number = &rows->numbers.items[symbol];
    if (!*number && source.is_replicate)
        return NULL;
    if (!*number) {
        struct compared_row row = {.row.frame = frame_named(rows->naming.names.items[symbol]),
                                   .frame = sum.frame};
        if (!vector_push(&rows->arena, &rows->functions, row))
            return arena_error(&rows->arena);
        *number = (uint32_t)rows->functions.count;
    }
    compared_row_add(&rows->functions.items[*number - 1], source, sum.amounts.self,
                     sum.amounts.total);
    return NULL;
}

static struct error *add_groups(void *context, struct plan *plan, struct top *top)
{
    (void)plan;
    struct diff_rows *rows = context;
    const top_row_vector *part = &top->rows;
    struct error *err = NULL;
    for (size_t i = 0; !err && i < part->count; i++) {
        sorter_put_texts(&rows->groups, part->items[i].values, rows->keys);
        sorter_put_number(&rows->groups, rows->sources.count);
        sorter_put_number(&rows->groups, (uint64_t)part->items[i].total);
        err = sorter_add(&rows->groups);
    }
    return err;
}

struct error *diff_rows_add(struct diff_rows *rows, struct plan *plan)
{
    return rows->keys ? top_in_parts(plan, rows->options, add_groups, rows)
                      : top_sum_symbols(plan, &rows->naming, &rows->waiting);
}

struct error *diff_rows_end_source(struct diff_rows *rows, struct diff_source source)
{
    if (!vector_push(&rows->arena, &rows->sources, source) ||
        !vector_extend(&rows->arena, &rows->numbers, rows->naming.names.count))
        return arena_error(&rows->arena);
    struct error *err = NULL;
    for (size_t i = 0; !err && i < rows->waiting.count; i++)
        err = add_function(rows, source, rows->waiting.items[i]);
    rows->waiting.count = 0;
    return err;
}

/* The group whose entries are being read. */
struct joining {
    const struct diff_rows *rows;
    struct buffer name; /* its values, as they are in a key */
    struct text *values;
    struct compared_row row;
    struct error *(*visit)(void *, struct compared_row *);
    void *context;
};

static struct error *end_group(struct joining *joining)
{
    struct compared_row row = joining->row;
    joining->row = (struct compared_row){0};
    if (!row.row.total[SIDE_MAIN] && !row.row.total[SIDE_BASE])
        return NULL;
    struct text name = buffer_text(&joining->name);
    if (!name.data)
        return buffer_error(&joining->name);
    sorter_take_texts(&name, joining->values, joining->rows->keys);
    row.row.values = joining->values;
    return joining->visit(joining->context, &row);
}

static struct error *join_entry(void *context, struct text key)
{
    struct joining *joining = context;
    struct text name = key;
    sorter_take_texts(&key, joining->values, joining->rows->keys);
    name.size -= key.size;
    if (!text_equal(name, buffer_text(&joining->name))) {
        struct error *err = end_group(joining);
        if (err)
            return err;
        joining->name.size = 0;
        buffer_append_text(&joining->name, name);
    }
    struct diff_source source = joining->rows->sources.items[sorter_take_number(&key)];
    int64_t total = (int64_t)sorter_take_number(&key);
    compared_row_add(&joining->row, source, total, total); /* a group's self is its total */
    return NULL;
}

struct error *diff_rows_visit(struct diff_rows *rows,
                              struct error *(*visit)(void *, struct compared_row *), void *context)
{
    struct joining joining = {rows, .name.arena = &rows->arena, .visit = visit, .context = context};
    if (!(joining.values = arena_array(&rows->arena, rows->keys, sizeof(*joining.values))))
        return arena_error(&rows->arena);
    struct error *err = NULL;
    for (size_t i = 0; !err && i < rows->functions.count; i++)
        err = visit(context, &rows->functions.items[i]);
    err = err ? err : sorter_visit(&rows->groups, join_entry, &joining);
    return err ? err : end_group(&joining);
}

struct error *diff_rows_describe(const struct diff_rows *rows, struct compared_row *row)
{
    return rows->keys ? NULL : naming_describe(&rows->naming, row->frame, &row->row.frame);
}
