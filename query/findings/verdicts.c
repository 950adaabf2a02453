#include "query/findings/verdicts.h"

/* Enough for tens of thousands of searches, of which most find nothing. */
#define GENERATION_BYTES (4 * MIB)

void verdicts_init(struct verdicts *verdicts)
{
    *verdicts = (struct verdicts){.lock = PTHREAD_MUTEX_INITIALIZER};
}

void verdicts_deinit(struct verdicts *verdicts)
{
    arena_deinit(&verdicts->young.arena);
    arena_deinit(&verdicts->old.arena);
    pthread_mutex_destroy(&verdicts->lock);
}

static const finding_vector *find(const struct verdict_generation *generation, struct hash key)
{
    uint32_t number = map_get(&generation->numbers, key);
    return number == MAP_ABSENT ? NULL : &generation->lists.items[number];
}

static struct error *add(struct verdict_generation *generation, struct hash key,
                         const finding_vector *findings)
{
    struct arena *arena = &generation->arena;
    finding_vector copy = {0};
    bool ok = findings_append(arena, &copy, findings) &&
              vector_push(arena, &generation->lists, copy) &&
              map_put(arena, &generation->numbers, key, (uint32_t)generation->lists.count - 1);
    return ok ? NULL : arena_error(arena);
}

struct error *verdicts_recall(struct verdicts *verdicts, struct hash key, struct arena *arena,
                              finding_vector *findings, bool *is_known)
{
    struct error *err = NULL;
    pthread_mutex_lock(&verdicts->lock);
    const finding_vector *known = find(&verdicts->young, key);
    if (!known && (known = find(&verdicts->old, key)))
        err = add(&verdicts->young, key, known);
    if (!err && known && !findings_append(arena, findings, known))
        err = arena_error(arena);
    pthread_mutex_unlock(&verdicts->lock);
    *is_known = known;
    return err;
}

struct error *verdicts_remember(struct verdicts *verdicts, struct hash key,
                                const finding_vector *findings)
{
    pthread_mutex_lock(&verdicts->lock);
    if (verdicts->young.arena.size > GENERATION_BYTES) {
        arena_deinit(&verdicts->old.arena);
        verdicts->old = verdicts->young;
        verdicts->young = (struct verdict_generation){0};
    }
    struct error *err = add(&verdicts->young, key, findings);
    pthread_mutex_unlock(&verdicts->lock);
    return err;
}
