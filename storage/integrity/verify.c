#include "storage/integrity/verify.h"

#include "storage/read/batch_reader.h"
#include "storage/read/scan.h"

/* Of the profiles that are read together. */
#define MAX_SAMPLES 100000
#define MAX_PROFILES 10000
#define MAX_PAYLOADS 8
/* How many equal profiles one request is taken to have held. */
#define MAX_COPIES 65536
/* After this many ids that cannot be read, the table is taken to have ended. */
#define MAX_UNREADABLE 100000

struct listed {
    uint64_t first, last; /* its parts */
    struct hash fingerprint;
    int64_t arrival;
    enum revision revision;
};

struct verification {
    const struct verifier *verifier;
    int64_t identity;
    struct arena arena;
    VECTOR(struct listed) profiles;
    size_t samples, payloads;
    uint64_t last_orphan;
};

struct loading {
    struct arena arena;
    struct batch batch;
    struct digest digest;
    struct batch_reader *batch_reader;
    struct listed *profile;
    u64_vector stacks;
};

static void loading_deinit(struct loading *loading)
{
    arena_deinit(&loading->arena);
}

static struct error *note_stacks(void *context, const struct part *part, bool *stop)
{
    (void)stop;
    struct loading *loading = context;
    if (!vector_reserve(&loading->arena, &loading->stacks, PART_MAX_SAMPLES))
        return error_no_memory();
    part_stacks(part, loading->stacks.items + loading->stacks.count);
    loading->stacks.count += part->samples;
    return NULL;
}

static struct error *load_part(void *context, const struct part *part, bool *stop)
{
    (void)stop;
    struct loading *loading = context;
    if (part->profile != loading->profile->first)
        return database_damaged("part", part->id);
    if (part->id == part->profile) {
        loading->profile->fingerprint = part->fingerprint;
        loading->profile->arrival = part->window->arrival;
        loading->profile->revision = part->window->revision;
    }
    return batch_reader_part(loading->batch_reader, part);
}

static struct error *visit_parts(struct reader *reader, struct loading *loading,
                                 struct listed *profile,
                                 struct error *(*visit)(void *, const struct part *, bool *))
{
    struct scan scan = {SCAN_ALL, .first_part = profile->first, .visit = visit, .context = loading};
    scan.last_part = profile->last;
    loading->profile = profile;
    return scan_part_range(reader, &scan);
}

static struct error *load(struct reader *reader, struct listed *profiles, size_t count,
                          struct loading *loading)
{
    struct error *err;
    if ((err = batch_init(&loading->batch, &loading->arena)) ||
        (err = batch_reader_create(reader, &loading->batch, false, &loading->batch_reader)))
        return err;
    for (size_t i = 0; i < count && !err; i++)
        err = visit_parts(reader, loading, &profiles[i], note_stacks);
    if (!err)
        err = batch_reader_expect_stacks(loading->batch_reader, &loading->stacks);
    for (size_t i = 0; i < count && !err; i++)
        if (!(err = visit_parts(reader, loading, &profiles[i], load_part)) &&
            loading->batch.profiles.count != i + 1)
            err = database_damaged("part", profiles[i].first);
    loading->digest.batch = &loading->batch;
    return err || (err = digest_dictionary(&loading->digest)) ? err
                                                              : digest_profiles(&loading->digest);
}

static bool is_intact(const struct verification *verification, const struct listed *listed,
                      const struct profile *profile, const struct profile_digest *digest)
{
    for (uint32_t copy = 0; copy < MAX_COPIES; copy++) {
        struct hash fingerprint = digest_fingerprint(profile, digest->content, copy);
        if (!digest->is_recognizable)
            fingerprint = digest_unique(fingerprint, (uint64_t)verification->identity,
                                        listed->arrival, listed->first);
        if (hash_equal(fingerprint, listed->fingerprint))
            return true;
    }
    return false;
}

static struct error *pass_on(const struct verification *verification, const struct listed *profiles,
                             struct digest *digest)
{
    const struct verifier *verifier = verification->verifier;
    struct batch *batch = digest->batch;
    size_t kept = 0;
    for (size_t i = 0; i < digest->profiles.count; i++) {
        struct profile_digest own = digest->profiles.items[i];
        if (!is_intact(verification, &profiles[i], &batch->profiles.items[i], &own)) {
            verifier->on_damaged(verifier->context, profiles[i].first);
            continue;
        }
        if (own.is_recognizable)
            own.fingerprint = profiles[i].fingerprint;
        else
            own.fingerprint = digest_fingerprint(&batch->profiles.items[i], own.content, 0);
        own.arrival = profiles[i].arrival;
        own.revision = profiles[i].revision;
        digest->profiles.items[kept] = own;
        batch->profiles.items[kept++] = batch->profiles.items[i];
    }
    digest->profiles.count = batch->profiles.count = kept;
    return kept && verifier->on_intact ? verifier->on_intact(verifier->context, digest) : NULL;
}

static bool is_damage(const struct error *err)
{
    return err->code == ERROR_FAILED || err->code == ERROR_INVALID || err->code == ERROR_TOO_LARGE;
}

/* Takes as many as can be read together, and halves that number when they cannot. */
static struct error *verify_listed(struct verification *verification)
{
    const struct verifier *verifier = verification->verifier;
    size_t total = verification->profiles.count;
    for (size_t done = 0, count = total; done < total;) {
        struct listed *profiles = verification->profiles.items + done;
        SCOPED(loading_deinit) struct loading loading = {0};
        count = MIN(count, total - done);
        struct error *err = load(verifier->reader, profiles, count, &loading);
        if (err && !is_damage(err))
            return err;
        if (!err) {
            if ((err = pass_on(verification, profiles, &loading.digest)))
                return err;
            done += count;
            count *= 2;
            continue;
        }
        error_destroy(err);
        if (count > 1) {
            count /= 2;
        } else {
            verifier->on_damaged(verifier->context, profiles->first);
            done++;
        }
    }
    verification->profiles.count = verification->samples = verification->payloads = 0;
    return NULL;
}

static struct error *list_part(struct verification *verification, const struct rows *row)
{
    uint64_t id = (uint64_t)rows_integer(row, 0), profile = id - (uint64_t)rows_integer(row, 1);
    __auto_type profiles = &verification->profiles;
    struct error *err;
    if (profile == id) {
        if ((verification->samples >= MAX_SAMPLES || profiles->count >= MAX_PROFILES ||
             verification->payloads >= MAX_PAYLOADS) &&
            (err = verify_listed(verification)))
            return err;
        verification->payloads += rows_integer(row, 3) != 0;
        if (!vector_push(&verification->arena, profiles, (struct listed){.first = id, .last = id}))
            return error_no_memory();
    } else if (profiles->count && vector_last(profiles)->first == profile) {
        vector_last(profiles)->last = id;
    } else if (profile != verification->last_orphan) {
        verification->last_orphan = profile;
        verification->verifier->on_damaged(verification->verifier->context, profile);
    }
    verification->samples += (uint8_t)rows_integer(row, 2);
    return NULL;
}

static struct error *list_parts(struct verification *verification)
{
    const struct verifier *verifier = verification->verifier;
    uint64_t next = 1;
    for (size_t unreadable = 0; unreadable < MAX_UNREADABLE; unreadable++, next++) {
        struct error *err = NULL;
        SCOPED(rows_deinit)
        struct rows rows = rows_start(
            reader_database(verifier->reader),
            "SELECT id, profile_offset, samples, flags & 8 FROM _parts WHERE id >= ? AND id < ?",
            "ii", next, MIN(verifier->id_limit, INT64_MAX));
        while (!err && rows_next(&rows)) {
            next = MAX(next, (uint64_t)rows_integer(&rows, 0));
            unreadable = 0;
            err = list_part(verification, &rows);
        }
        if (err || !(err = rows_finish(&rows)) || !is_damage(err))
            return err;
        error_destroy(err);
    }
    return NULL;
}

struct error *verify_profiles(const struct verifier *verifier)
{
    struct verification verification = {.verifier = verifier};
    struct error *err = database_integer(reader_database(verifier->reader), &verification.identity,
                                         "SELECT identity FROM _store", "");
    if (err && !is_damage(err))
        return err;
    error_destroy(err); /* without it, only the profiles that have no time fail */
    if (!(err = list_parts(&verification)))
        err = verify_listed(&verification);
    arena_deinit(&verification.arena);
    return err;
}
