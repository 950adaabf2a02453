#include "clickhouse/tables/profile_row.h"

static void put_array(struct buffer *rows, struct array_column column)
{
    put_count(rows, column.count);
    buffer_append_text(rows, column.bytes);
}

void profile_row_put(struct buffer *rows, const struct profile_row *row)
{
    put_number(rows, row->day, 2);
    put_u64(rows, row->version);
    put_number(rows, row->slot, 4);
    put_u64(rows, row->series);
    buffer_append(rows, &row->fingerprint, sizeof(row->fingerprint));
    put_text(rows, row->sent_id);
    put_u64(rows, row->sequence);
    put_u64(rows, row->token);
    put_u64(rows, (uint64_t)row->arrival);
    put_text(rows, row->revision);
    put_u64(rows, (uint64_t)row->time);
    put_number(rows, row->dated, 1);
    put_u64(rows, row->duration);
    put_u64(rows, (uint64_t)row->earliest);
    put_u64(rows, (uint64_t)row->latest);
    put_number(rows, row->timestamps, 1);
    put_u64(rows, row->sibling);
    put_number(rows, row->rank, 1);
    put_number(rows, row->redundant, 1);
    put_u64(rows, row->samples);
    put_u64(rows, (uint64_t)row->total);
    put_u64(rows, row->payload.size);
    put_text(rows, row->payload);
    const struct array_column columns[] = {row->traces,  row->spans, row->stacks,
                                           row->sets,    row->links, row->values,
                                           row->offsets, row->flags, row->sent};
    for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
        put_array(rows, columns[i]);
    put_u64(rows, (uint64_t)row->previous);
    put_number(rows, row->moved, 1);
}

/* A `width` of 0 is for strings. */
static struct array_column get_array(struct row_reader *rows, size_t width)
{
    struct array_column column = {.count = get_count(rows)};
    struct text start = rows->rest;
    for (size_t i = 0; !width && i < column.count; i++)
        get_text(rows);
    get_bytes(rows, width * column.count);
    column.bytes = (struct text){start.data, start.size - rows->rest.size};
    return column;
}

static struct profile_row get_row(struct row_reader *rows)
{
    struct profile_row row = {.day = get_number(rows, 2)};
    row.version = get_u64(rows);
    row.slot = get_number(rows, 4);
    row.series = get_u64(rows);
    row.fingerprint.low = get_u64(rows);
    row.fingerprint.high = get_u64(rows);
    row.sent_id = get_text(rows);
    row.sequence = get_u64(rows);
    row.token = get_u64(rows);
    row.arrival = get_i64(rows);
    row.revision = get_text(rows);
    row.time = get_i64(rows);
    row.dated = get_number(rows, 1);
    row.duration = get_u64(rows);
    row.earliest = get_i64(rows);
    row.latest = get_i64(rows);
    row.timestamps = get_number(rows, 1);
    row.sibling = get_u64(rows);
    row.rank = get_number(rows, 1);
    row.redundant = get_number(rows, 1);
    row.samples = get_u64(rows);
    row.total = get_i64(rows);
    get_u64(rows); /* the payload's size */
    row.payload = get_text(rows);
    row.traces = get_array(rows, 0);
    row.spans = get_array(rows, 0);
    row.stacks = get_array(rows, 8);
    row.sets = get_array(rows, 8);
    row.links = get_array(rows, 4);
    row.values = get_array(rows, 8);
    row.offsets = get_array(rows, 8);
    row.flags = get_array(rows, 1);
    row.sent = get_array(rows, 8);
    row.previous = get_i64(rows);
    row.moved = get_number(rows, 1);

    size_t events = row.stacks.count;
    rows->is_cut |= row.sets.count != events || row.values.count != events ||
                    row.offsets.count != events || (row.sent.count && row.sent.count != events);
    return row;
}

void profile_row_set_sibling(struct profile_row *row, uint64_t family)
{
    /* Profiles with no time are siblings only within a request, which their node has seen to. */
    const uint64_t fields[] = {family, (uint64_t)row->time, row->duration,
                               row->dated ? 0 : row->token};
    row->sibling = family ? hash_bytes(fields, sizeof(fields), 0).low : 0;
}

struct error *profile_rows_fetch(struct clickhouse *client, struct arena *arena,
                                 const struct profile_key *keys, size_t count,
                                 profile_row_vector *rows)
{
    struct statement statement = statement_in(arena);
    struct buffer *slots = statement_table(&statement, "slots", "id UInt32");
    struct buffer *series = statement_table(&statement, "chosen", "id UInt64");
    struct buffer *tokens = statement_table(&statement, "tokens", "id UInt64");
    for (size_t i = 0; i < count; i++) {
        put_number(slots, keys[i].slot, 4);
        put_u64(series, keys[i].series);
        put_u64(tokens, keys[i].token);
    }
    buffer_append_string(&statement.sql, "SELECT * FROM _profiles FINAL WHERE slot IN slots"
                                         " AND series IN chosen AND token IN tokens AND NOT moved");
    struct row_reader reply;
    struct error *err = clickhouse_select(client, &statement, &reply);
    while (reply.rest.size)
        if (!vector_push(arena, rows, get_row(&reply)))
            return arena_error(arena);
    return err ? err : row_reader_error(&reply);
}
