/* Deleting a selection, for the command and for the server's route. */
#pragma once

#include "base/output/table.h"
#include "query/engine/results.h"
#include "query/source/id_set.h"
#include "storage/summary/erase.h"

#define DELETION_OPTIONS                                                                           \
    OPTION_SELECT, OPTION_TYPE, OPTION_FROM, OPTION_TO, OPTION_PROFILE, OPTION_DRY_RUN, OPTION_ALL

struct store;

struct removal {
    const struct query *query;
    const struct options *given;
    int64_t arrived_by; /* later profiles stay; may be set before removal_plan */
    struct summary summary;
    struct id_set profiles; /* their keys (source.h) */
    uint64_t samples;
    size_t done;     /* of the profiles */
    u64_vector next; /* some of the others, from the blocks before `blocks_listed` */
    size_t blocks_listed;

    /* History goes last, so that it has nothing of these samples afterwards either. */
    struct erasure history;
    u64_vector history_series;
    uint64_t history_profiles, history_events;
};

/* ERROR_USAGE if the options select everything without saying "all". */
MUST_CHECK struct error *removal_check(const struct options *given);
/* The query needs its engine by the time of removal_plan. */
void removal_init(struct removal *removal, const struct query *query, const struct options *given);
/* Finds the profiles: those of `list` whose own time is in the range, and which pass the matchers
 * both as a whole and in each of their samples. */
MUST_CHECK struct error *removal_plan(struct removal *removal);

/* False once all are deleted, and in a dry run. */
bool removal_has_more(const struct removal *removal);
/* Deletes some more from a store's file, in one short commit. Takes the struct removal, and fits
 * pipeline_run. */
MUST_CHECK struct error *removal_step(struct store *store, void *removal);

/* Says what was deleted, or would be. */
void removal_write(const struct removal *removal, enum table_format format, struct sink *sink);
