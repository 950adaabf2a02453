/* Applies the rules of siblings.h to the profiles of a batch.
 *
 * Most times are new to the store, and never come again: their profiles are compared within the
 * batch, and forgotten. A time that does come again is read once and then kept up to date, since a
 * fleet may align its times. */
#include "storage/write/ingest.h"

#define MAX_REMEMBERED_SERIES 16384
#define MAX_REMEMBERED_PROFILES 32768

/* NULL on failure. It lasts until the next call. */
static const struct series_meaning *recall_meaning(struct ingest_memory *memory,
                                                   const struct batch *batch,
                                                   const struct profile *profile, uint64_t series)
{
    __auto_type known = &memory->meanings;
    uint32_t index = map_get(&known->by_series, map_key(series, 0));
    if (index == MAP_ABSENT) {
        if (known->list.count == MAX_REMEMBERED_SERIES) {
            arena_deinit(&known->arena);
            memset(known, 0, sizeof(*known));
        }
        index = (uint32_t)known->list.count;
        if (!vector_push(&known->arena, &known->list, series_meaning_of(batch, profile)) ||
            !map_put(&known->arena, &known->by_series, map_key(series, 0), index))
            return NULL;
    }
    return &known->list.items[index];
}

struct error *ingest_siblings_begin(struct ingest *ingest)
{
    struct ingest_memory *memory = ingest->memory;
    if (!memory->siblings.times.count && !memory->is_partial)
        return NULL;
    int64_t deletions;
    struct error *err =
        database_integer(ingest->hash_index->db, &deletions, "SELECT deletions FROM _store", "");
    /* Reading a time again must not cost more than what was added since. */
    if (deletions != memory->deletions || memory->is_partial ||
        memory->siblings.members.count > MAX_REMEMBERED_PROFILES + 2 * memory->largest_time) {
        siblings_clear(&memory->siblings);
        memory->deletions = deletions;
        memory->is_partial = false;
        memory->largest_time = 0;
    }
    return err;
}

static struct error *read_time(struct ingest *ingest, struct arriving *arriving, int64_t time,
                               struct siblings **siblings)
{
    struct ingest_memory *memory = ingest->memory;
    SCOPED(arena_deinit) struct arena arena = {0};
    sibling_vector stored = {0};
    struct error *err;
    if ((ingest->window.time == time && (err = ingest_close_window(ingest))) ||
        (err = siblings_read(ingest->hash_index->db, time, &arena, &stored, &memory->is_partial)))
        return err;

    *siblings = stored.count ? &memory->siblings : &arriving->new_times;
    memory->largest_time = MAX(memory->largest_time, stored.count);
    vector_each (profile, &stored)
        if ((err = siblings_expect(*siblings, &arriving->amender, profile)) ||
            (err = siblings_add(*siblings, profile, NULL, NULL)))
            return err;
    return map_put(&(*siblings)->arena, &(*siblings)->times, map_key((uint64_t)time, 0), 0)
               ? NULL
               : error_no_memory();
}

/* A profile with no time has the commit's, and only its own request can hold its siblings. */
static struct error *find_siblings(struct ingest *ingest, struct arriving *arriving,
                                   const struct sibling *profile, struct siblings **siblings)
{
    struct hash key = map_key((uint64_t)profile->time, 0);
    *siblings = &arriving->new_times;
    if (!profile->dated || map_get(&(*siblings)->times, key) != MAP_ABSENT)
        return NULL;
    *siblings = &ingest->memory->siblings;
    return map_get(&(*siblings)->times, key) != MAP_ABSENT
               ? NULL
               : read_time(ingest, arriving, profile->time, siblings);
}

struct error *ingest_siblings_expect(struct ingest *ingest, struct arriving *arriving,
                                     struct dictionary *dictionary, struct new_profile *new)
{
    const struct profile *profile = &dictionary->batch->profiles.items[new->index];
    struct window window = ingest_window_of(ingest, profile, dictionary->batch->revision);
    const struct series_meaning *meaning =
        recall_meaning(ingest->memory, dictionary->batch, profile, new->series);
    if (!meaning)
        return error_no_memory();
    new->sibling = sibling_of(meaning, &window);
    struct error *err = find_siblings(ingest, arriving, &new->sibling, &new->siblings);
    return err ? err : siblings_expect(new->siblings, &arriving->amender, &new->sibling);
}
