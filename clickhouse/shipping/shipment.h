/* The rows for ClickHouse that some of a store's profiles, or some of its later symbols, turn into.
 */
#pragma once

#include "clickhouse/shipping/dumps.h"
#include "clickhouse/tables/changes.h"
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
    /* If it is a dump that reads otherwise than it was sent: each event's value, sample by sample.
     */
    VECTOR(int64_t) increases;
    int64_t previous; /* as in struct profile_row */
};

struct shipment {
    struct arena arena;
    int64_t day; /* of arrival, counted from 1970 */
    struct buffer rows[FLEET_TABLES];
    size_t profiles, samples;
    size_t late_samples; /* those of slots that are over */

    /* The dictionary rows that ClickHouse has for their day. Forgetting one only sends it again. */
    struct id_table *shipped;
    struct map added;
    u64_vector series_of_mappings; /* for each of the batch's: the last that had frames in it */

    struct batch batch;
    struct batch_reader *loader;
    struct digest digest;
    VECTOR(struct shipped_header) headers; /* for each profile of the batch */

    /* What the rows of profiles that are not sent yet leave to be settled (dumps.h). */
    slot_change_vector changes;
    fleet_dump_vector dumps;
    u64_vector accumulating, slots; /* series, and where their profiles may share a start */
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

/* Or with a row, which gets what follows from its series. `profile` has that series' fields. */
void shipment_add_row(struct shipment *shipment, const struct profile *profile,
                      struct profile_row *row);

/* Needs no snapshot. What a row refers to is sent before it, so a query never misses an entry. */
MUST_CHECK struct error *shipment_send(struct shipment *shipment, struct clickhouse *client);

/* Where the stacks of a profile are stored. */
struct stack_home {
    uint64_t hour;
    struct text service_name;
    uint64_t service_hash, hash; /* the latter is of both */
};

/* The rest is for shipment_dictionary.c. Each writes an entry's row unless that has been done, and
 * returns its id: 64 bits of its hash. A failure ends up in the rows. */
uint64_t shipment_add_set(struct shipment *shipment, struct indices attributes);
/* Without a home, it writes the row in any case, for its later names. */
uint64_t shipment_add_location(struct shipment *shipment, uint32_t index,
                               const struct stack_home *home);
uint64_t shipment_add_stack(struct shipment *shipment, uint32_t index,
                            const struct stack_home *home);
uint64_t shipment_add_series(struct shipment *shipment, const struct profile *profile);
struct stack_home shipment_stack_home(struct shipment *shipment, const struct profile *profile,
                                      uint64_t slot);
/* Those that the profile's stacks have frames in. */
void shipment_add_programs(struct shipment *shipment, const struct profile *profile,
                           uint64_t series);
void shipment_add_sample_keys(struct shipment *shipment, struct indices attributes);
