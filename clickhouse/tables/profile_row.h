/* A row of _profiles, as RowBinary. */
#pragma once

#include "base/containers/hash.h"
#include "clickhouse/tables/client.h"

/* A version above that of any row that was shipped as it was sent. */
#define VERSION_REWRITTEN (UINT64_MAX << 60)

struct array_column {
    size_t count;
    struct text bytes;
};

struct profile_row {
    uint64_t day, version, slot, series;
    struct hash fingerprint;
    struct text sent_id;
    uint64_t sequence, token;
    int64_t arrival;
    struct text revision;
    int64_t time;
    bool dated;
    uint64_t duration;
    int64_t earliest, latest;
    bool timestamps;
    uint64_t sibling, rank;
    bool redundant;
    uint64_t samples;
    int64_t total;
    struct text payload;
    struct array_column traces, spans, stacks, sets, links, values, offsets, flags;

    /* For a cumulative dump, `total` and `values` are increases. */
    struct array_column sent; /* its values as they were sent, or empty if `values` are */
    int64_t previous;         /* when the dump that it was compared with was taken, or 0 */
    bool moved; /* an upgrade gave the profile another series; this row hides its old one */
};

typedef VECTOR(struct profile_row) profile_row_vector;

static inline uint64_t array_column_at(struct array_column column, size_t index)
{
    uint64_t number;
    memcpy(&number, column.bytes.data + index * sizeof(number), sizeof(number));
    return number;
}

void profile_row_put(struct buffer *rows, const struct profile_row *row);
/* Sets `sibling`, from the row's time and duration. `family` is that of its series. */
void profile_row_set_sibling(struct profile_row *row, uint64_t family);

/* Names a row. */
struct profile_key {
    uint64_t slot, series, token;
};

/* Appends those of the rows that are there, in any order. They point into `arena`. */
MUST_CHECK struct error *profile_rows_fetch(struct clickhouse *client, struct arena *arena,
                                            const struct profile_key *keys, size_t count,
                                            profile_row_vector *rows);
