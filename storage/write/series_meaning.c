#include "storage/write/series_meaning.h"

struct series_meaning series_meaning_of(const struct batch *batch, const struct profile *profile)
{
    struct series_meaning meaning = {.measure = measure_of(batch, profile),
                                     .variant = profile->variant,
                                     .process = process_of(batch, profile)};
    meaning.family = family_of(batch, profile, meaning.process);
    if (meaning.measure.may_accumulate || meaning.measure.temporality == TEMPORALITY_CUMULATIVE)
        meaning.stream = stream_of(batch, profile, meaning.process);
    return meaning;
}

struct error *series_meaning_update(struct database *db, uint64_t id, const struct batch *batch,
                                    const struct profile *profile)
{
    struct series_meaning meaning = series_meaning_of(batch, profile);
    return database_run(db,
                        "UPDATE _series SET (" SERIES_MEANING_COLUMNS ") = (" SERIES_MEANING_PLACES
                        ") WHERE id = ?",
                        SERIES_MEANING_TYPES "i", SERIES_MEANING_VALUES(&meaning), id);
}
