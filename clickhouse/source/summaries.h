/* Reads the fleet's summaries for one connection, in few requests. */
#pragma once

#include "clickhouse/source/scope.h"
#include "storage/summary/summary_reader.h"

struct summary_place {
    uint64_t day, block;
    uint32_t number;
};

/* The engine needs short ids for summaries, which keep their meaning from session to session. */
struct summary_ids {
    struct arena arena;
    struct map numbers;
    VECTOR(struct summary_place) places; /* by id, from 1 */
};

struct fetched_block {
    uint32_t first, count; /* among `summaries` */
};

struct fetched_blocks {
    struct arena arena;
    size_t services; /* of the scope, when they were fetched */
    struct map block_numbers, summary_numbers;
    VECTOR(struct fetched_block) blocks;
    VECTOR(struct packed_summary) summaries; /* without their layers */
};

struct fetched_layers {
    struct arena arena;
    struct map numbers;
    text_vector list;
};

/* Set the fields up to `horizon`, and free it with fleet_summaries_deinit. */
struct fleet_summaries {
    struct clickhouse *client;
    const struct fleet_scope *scope;
    struct summary_ids *ids;
    struct arena arena;
    uint64_t horizon;

    bool has_tree;
    struct period_tree tree;
    struct map periods; /* by the ids of their blocks */

    struct fetched_blocks fetched;
    struct fetched_layers layers;
};

void fleet_summaries_deinit(struct fleet_summaries *summaries);
/* Frees the summaries that it has fetched. Those that the reader gave may no longer be used. */
void fleet_summaries_forget(struct fleet_summaries *summaries);
struct summary_reader fleet_summary_reader(struct fleet_summaries *summaries);

/* Sees to it that `tree` has at least the periods with events in [from, to). */
MUST_CHECK struct error *fleet_summaries_cover(struct fleet_summaries *summaries, int64_t from,
                                               int64_t to);
/* A summary that the reader gave, as it is stored. Its layers are in `arena`. */
MUST_CHECK struct error *fleet_summary_packed(struct fleet_summaries *summaries,
                                              struct arena *arena, uint64_t id,
                                              struct packed_summary *packed);
