/* The rows for ClickHouse that some of a store's profiles, or some of its later symbols, turn into.
 */
#pragma once

#include "clickhouse/schema.h"
#include "model/digest.h"
#include "storage/hash_index/id_table.h"
#include "storage/read/batch_reader.h"

/* What the store knows of a profile besides what was sent. */
struct shipped_header {
    struct window window;
    struct hash fingerprint;
    uint64_t id;
    int64_t total;
    bool redundant;
};

struct shipment {
    struct arena arena;
    int64_t day; /* of arrival, counted from 1970 */
    struct buffer rows[FLEET_TABLES];
    size_t profiles, samples;

    /* The dictionary rows that ClickHouse has for their day. Forgetting one only sends it again. */
    struct id_table *shipped;
    struct map added;

    struct batch batch;
    struct batch_reader *loader;
    struct digest digest;
    VECTOR(struct shipped_header) headers; /* for each profile of the batch */
};

MUST_CHECK struct error *shipment_init(struct shipment *shipment, struct budget *budget,
                                       struct reader *reader, struct id_table *shipped);
void shipment_deinit(struct shipment *shipment);

/* Fills it with whole profiles of one day from `*next_part` on, and moves that past them. Those
 * that arrived before `first_day` are passed over. `*more` says that it stopped before the end. */
MUST_CHECK struct error *shipment_load_profiles(struct shipment *shipment, struct reader *reader,
                                                int64_t first_day, uint64_t *next_part, bool *more);
/* Or with locations that have been named. */
MUST_CHECK struct error *shipment_load_names(struct shipment *shipment,
                                             const u64_vector *locations);

/* Needs no snapshot. What a row refers to is sent before it, so a query never misses an entry. */
MUST_CHECK struct error *shipment_send(struct shipment *shipment, struct clickhouse *client);

/* The rest is for shipment_dictionary.c. Each writes an entry's row unless that has been done, and
 * returns its id: 64 bits of its hash. A failure ends up in the rows. */
uint64_t shipment_add_set(struct shipment *shipment, struct indices attributes);
uint64_t shipment_add_location(struct shipment *shipment, uint32_t index, bool again);
uint64_t shipment_add_stack(struct shipment *shipment, uint32_t index);
/* `*family` is the same for series that can be siblings, and 0 for one that cannot. */
uint64_t shipment_add_series(struct shipment *shipment, const struct profile *profile,
                             uint64_t *family);
void shipment_add_sample_keys(struct shipment *shipment, struct indices attributes);
