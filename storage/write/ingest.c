#include "storage/write/ingest.h"

#include "model/excerpt.h"
#include "storage/format/schema.h"

typedef VECTOR(struct new_profile) new_profile_vector;

void ingest_memory_clear(struct ingest_memory *memory)
{
    arena_deinit(&memory->arena);
    arena_deinit(&memory->meanings.arena);
    siblings_clear(&memory->siblings);
    indexer_clear(&memory->indexer);
    *memory = (struct ingest_memory){0};
}

struct error *ingest_close_window(struct ingest *ingest)
{
    struct database *db = ingest->hash_index->db;
    struct window window = ingest->window;
    if (!window.first_part)
        return NULL;
    ingest->window.first_part = 0;

    struct error *err = database_run(
        db, "INSERT INTO _windows VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, lower(hex(?)))", "iiiiiiiiib",
        window.first_part, window.last_part, window.time, window.duration, (int64_t)window.dated,
        window.earliest, window.latest, window.arrival, (int64_t)window.revision,
        (struct text){ingest->id_prefix, ingest->id_prefix_size});
    if (err)
        return err;
    return database_run(db,
                        "INSERT INTO _epochs VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE "
                        "SET earliest = min(earliest, ?2), latest = max(latest, ?3),"
                        " profiles = profiles + ?4, samples = samples + ?5",
                        "iiiii", window.first_part >> EPOCH_BITS, window.earliest, window.latest,
                        ingest->window_profiles, ingest->window_samples);
}

struct window ingest_window_of(const struct ingest *ingest, const struct profile *profile,
                               enum revision revision)
{
    return (struct window){
        .first_part = ingest->hash_index->next_id[ENTRY_PROFILE],
        .time = profile->time ? (int64_t)profile->time : ingest->arrival,
        .duration = profile->duration,
        .dated = profile->time,
        .earliest = INT64_MAX,
        .latest = INT64_MIN,
        .arrival = ingest->arrival,
        .revision = revision,
    };
}

/* Makes the open window one that the next profile can join. */
static struct error *open_window(struct ingest *ingest, const struct profile *profile,
                                 enum revision revision, struct text id_prefix)
{
    struct window *open = &ingest->window;
    struct window wanted = ingest_window_of(ingest, profile, revision);
    if (open->first_part && open->first_part >> EPOCH_BITS == wanted.first_part >> EPOCH_BITS &&
        open->time == wanted.time && open->duration == wanted.duration &&
        open->dated == wanted.dated && open->revision == revision &&
        open->arrival == wanted.arrival &&
        text_equal(id_prefix, (struct text){ingest->id_prefix, ingest->id_prefix_size}))
        return NULL;

    struct error *err = ingest_close_window(ingest);
    *open = wanted;
    memcpy(ingest->id_prefix, id_prefix.data, id_prefix.size);
    ingest->id_prefix_size = id_prefix.size;
    ingest->window_profiles = ingest->window_samples = 0;
    return err;
}

static void join_window(struct ingest *ingest, const struct profile *profile,
                        const struct profile_digest *digest)
{
    struct window *window = &ingest->window;
    window->last_part = ingest->hash_index->next_id[ENTRY_PROFILE] - 1;
    window->earliest = MIN(window->earliest, digest->earliest);
    window->latest = MAX(window->latest, digest->latest);
    if (digest->has_untimed) {
        window->earliest = MIN(window->earliest, window->time);
        window->latest = MAX(window->latest, window->time);
    }
    ingest->window_profiles++;
    ingest->window_samples += profile->samples.count;
}

/* The hash index compares only part of a hash, and may name a profile that was deleted. */
static struct error *is_stored(struct ingest *ingest, struct hash fingerprint, bool *stored)
{
    uint64_t id;
    int64_t found = 0;
    struct error *err =
        hash_index_find(ingest->hash_index, ENTRY_PROFILE, digest_key(fingerprint), &id);
    if (!err && id)
        err = database_integer(ingest->hash_index->db, &found,
                               "SELECT 1 FROM _parts WHERE id = ? AND substr(identity, -16) = ?",
                               "ib", id,
                               (struct text){(const char *)&fingerprint, sizeof(fingerprint)});
    *stored = found;
    return err;
}

static struct error *write_profile(struct ingest *ingest, struct dictionary *dictionary,
                                   const struct new_profile *new)
{
    struct hash_index *hash_index = ingest->hash_index;
    size_t index = new->index;
    const struct profile *profile = &dictionary->batch->profiles.items[index];
    struct profile_digest *digest = &dictionary->digest->profiles.items[index];
    struct hash fingerprint = digest->fingerprint;
    enum revision revision = digest->arrival ? digest->revision : dictionary->batch->revision;
    if (digest->arrival)
        ingest->arrival = digest->arrival;
    if (!digest->is_recognizable)
        fingerprint = digest_unique(fingerprint, ingest->store_identity, ingest->arrival,
                                    hash_index->next_id[ENTRY_PROFILE]);
    struct part first = {
        .profile = hash_index->next_id[ENTRY_PROFILE],
        .series = new->series,
        .redundant = new->sibling.redundant,
        .id_was_sent = profile->id.size,
        .has_payload = profile->payload.size,
        .profile_samples = profile->samples.count,
        .profile_total = digest->total,
    };
    digest->stored_key = first.profile;
    digest->stored_fingerprint = fingerprint;
    char *identity = arena_alloc(&dictionary->arena, profile->id.size + sizeof(fingerprint));
    if (!identity)
        return error_no_memory();
    assert(profile->id.size <= BATCH_MAX_ID_SIZE);
    if (profile->id.size)
        memcpy(identity, profile->id.data, profile->id.size);
    memcpy(identity + profile->id.size, &fingerprint, sizeof(fingerprint));
    struct text prefix = {identity, profile->id.size ? profile->id.size : ID_PREFIX_SIZE};

    struct error *err;
    if ((err = open_window(ingest, profile, revision, prefix)) ||
        (err = ingest_parts(ingest, dictionary, index,
                            (struct text){identity, profile->id.size + sizeof(fingerprint)},
                            &first)) ||
        (err = hash_index_add(hash_index, ENTRY_PROFILE, digest_key(fingerprint), first.profile)))
        return err;
    join_window(ingest, profile, digest);
    struct noted_profile noted = {first.profile, first.series, dictionary->digest, index,
                                  dictionary->key_lists};
    if ((err = indexer_note(&ingest->memory->indexer, hash_index->db, &noted)) ||
        !first.has_payload)
        return err;
    return database_run(hash_index->db, "INSERT INTO _payloads VALUES (?, ?)", "ib", first.profile,
                        profile->payload);
}

/* Whether the store has this profile, or the one that it is an excerpt of. */
static struct error *is_known(struct ingest *ingest, const struct digest *digest, size_t index,
                              bool *known)
{
    const struct profile_digest *own = &digest->profiles.items[index];
    struct hash fingerprints[EXCERPT_MAX_ORIGINALS + 1];
    size_t count =
        excerpt_originals(digest->batch, &digest->batch->profiles.items[index], fingerprints);
    if (own->is_recognizable)
        fingerprints[count++] = own->fingerprint;
    struct error *err = NULL;
    *known = false;
    for (size_t i = 0; i < count && !err && !*known; i++)
        err = is_stored(ingest, fingerprints[i], known);
    return err;
}

/* Lists the profiles that are not retries, and the stacks of their samples. */
static struct error *find_new(struct ingest *ingest, struct dictionary *dictionary,
                              new_profile_vector *profiles, u32_vector *stacks)
{
    const struct digest *digest = dictionary->digest;
    struct arena *arena = &dictionary->arena;
    vector_each (profile, &digest->profiles) {
        hash_index_prefetch(ingest->hash_index, digest_key(profile->fingerprint));
        hash_index_prefetch(ingest->hash_index, profile->series);
    }
    for (uint32_t i = 0; i < digest->profiles.count; i++) {
        bool is_retry;
        struct error *err = is_known(ingest, digest, i, &is_retry);
        if (err)
            return err;
        digest->profiles.items[i].stored_key = 0; /* an earlier attempt may have been rolled back */
        if (is_retry)
            continue;
        __auto_type samples = &digest->batch->profiles.items[i].samples;
        if (!vector_push(arena, profiles, (struct new_profile){.index = i}) ||
            !vector_reserve(arena, stacks, samples->count))
            return error_no_memory();
        vector_each (sample, samples)
            stacks->items[stacks->count++] = sample->stack;
    }
    return NULL;
}

static void arriving_deinit(struct arriving *arriving)
{
    amender_deinit(&arriving->amender);
    siblings_clear(&arriving->new_times);
}

static struct error *write_profiles(struct ingest *ingest, struct dictionary *dictionary,
                                    const new_profile_vector *profiles)
{
    SCOPED(arriving_deinit) struct arriving arriving = {0};
    amender_init(&arriving.amender, ingest->hash_index->db, ingest->hash_index);
    struct error *err = ingest_siblings_begin(ingest);
    if (err)
        return err;
    vector_each (new, profiles)
        if ((err = dictionary_series(dictionary, &dictionary->batch->profiles.items[new->index],
                                     dictionary->digest->profiles.items[new->index].series,
                                     &new->series)) ||
            (err = ingest_siblings_expect(ingest, &arriving, dictionary, new)))
            return err;

    vector_each (new, profiles) {
        new->sibling.profile = ingest->hash_index->next_id[ENTRY_PROFILE];
        new->sibling.redundant = siblings_outrank(new->siblings, &new->sibling);
        if ((err = write_profile(ingest, dictionary, new)) ||
            (err = siblings_add(new->siblings, &new->sibling, &dictionary->arena, &arriving.dumps)))
            return err;
    }
    err = appender_flush(dictionary->appender);
    return err ? err : dumps_add_all(&arriving.amender, &arriving.dumps);
}

struct error *ingest_batch(struct ingest *ingest, struct digest *digest, size_t *stored)
{
    SCOPED(dictionary_deinit) struct dictionary dictionary;
    new_profile_vector profiles = {0};
    u32_vector stacks = {0};
    struct error *err;
    if ((err = dictionary_init(&dictionary, ingest->hash_index, digest)) ||
        (err = find_new(ingest, &dictionary, &profiles, &stacks)) ||
        (err = dictionary_stacks(&dictionary, (struct indices){stacks.items, stacks.count})))
        return err;
    *stored = profiles.count;
    return write_profiles(ingest, &dictionary, &profiles);
}
