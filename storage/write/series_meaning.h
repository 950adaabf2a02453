/* The columns of _series that say what it means. */
#pragma once

#include "model/process.h"
#include "storage/sqlite/database.h"

#define SERIES_SENT_COLUMNS                                                                        \
    "resource_id, scope_id, set_id, sample_type_id, sample_unit_id, period_type_id,"               \
    " period_unit_id, payload_format_id, period, dropped_attributes"

#define SERIES_MEANING_COLUMNS                                                                     \
    "kind, nanoseconds, rank, variant, process, temporality, yields_to_mutex, family, stream"
/* Their letters for database_run, and their values from a pointer to a struct series_meaning. */
#define SERIES_MEANING_PLACES "?, nullif(?, 0), ?, ?, ?, ?, ?, ?, ?"
#define SERIES_MEANING_TYPES "tiiiitiii"
#define SERIES_MEANING_VALUES(it)                                                                  \
    text_of(kind_name((it)->measure.kind)), (it)->measure.nanoseconds,                             \
        (int64_t)(it)->measure.rank, (int64_t)(it)->variant, (it)->process,                        \
        text_of(temporality_name((it)->measure.temporality)),                                      \
        (int64_t)(it)->measure.yields_to_mutex, (it)->family, (it)->stream

struct series_meaning {
    struct measure measure;
    unsigned variant;
    uint64_t process, family;
    uint64_t stream; /* 0 if its profiles cannot be cumulative */
};

struct series_meaning series_meaning_of(const struct batch *batch, const struct profile *profile);

MUST_CHECK struct error *series_meaning_update(struct database *db, uint64_t id,
                                               const struct batch *batch,
                                               const struct profile *profile);
