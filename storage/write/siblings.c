#include "storage/write/siblings.h"

struct sibling_group {
    enum rank best;
    uint32_t last; /* of the members that could still be outranked, or MAP_ABSENT */
};

struct sibling_member {
    uint64_t profile, duration;
    uint32_t before; /* in its group */
};

void siblings_clear(struct siblings *siblings)
{
    arena_deinit(&siblings->arena);
    *siblings = (struct siblings){0};
}

struct sibling sibling_of(const struct series_meaning *meaning, const struct window *window)
{
    bool shared_start = meaning->variant & VARIANT_DUMP && window->duration;
    bool is_dump = meaning->measure.temporality == TEMPORALITY_CUMULATIVE && !shared_start;
    return (struct sibling){
        .family = meaning->family,
        .stream = meaning->stream,
        .time = window->time,
        .duration = window->duration,
        .rank = meaning->measure.rank,
        .dated = window->dated,
        .is_dump = is_dump,
        /* The times of folded stacks are the caller's, and Pyroscope's SDKs round them. */
        .may_share_start = meaning->stream && !is_dump && window->dated && window->duration &&
                           window->revision != REVISION_FOLDED,
        .first_is_baseline = meaning->measure.first_is_baseline,
    };
}

static struct sibling sibling_from_row(struct rows *rows, int64_t time)
{
    struct window window = {.time = time,
                            .duration = (uint64_t)rows_integer(rows, 2),
                            .dated = rows_integer(rows, 3),
                            .revision = (enum revision)rows_integer(rows, 4)};
    struct series_meaning meaning = {.family = (uint64_t)rows_integer(rows, 5),
                                     .stream = (uint64_t)rows_integer(rows, 6),
                                     .measure.rank = (enum rank)rows_integer(rows, 7),
                                     .variant = (unsigned)rows_integer(rows, 8),
                                     .measure.temporality = temporality_named(rows_text(rows, 9))};
    struct sibling sibling = sibling_of(&meaning, &window);
    sibling.profile = (uint64_t)rows_integer(rows, 0);
    sibling.redundant = rows_integer(rows, 1);
    return sibling;
}

struct error *siblings_read(struct database *db, int64_t time, struct arena *arena,
                            sibling_vector *stored, bool *is_partial)
{
    SCOPED(rows_deinit)
    struct rows rows = rows_start(
        db,
        "SELECT part.id, flags & 2, duration, dated, revision, family, stream, rank, variant,"
        " temporality FROM _windows span INDEXED BY _windows_by_time"
        " CROSS JOIN _parts part NOT INDEXED ON part.id BETWEEN span.id AND last_part"
        " CROSS JOIN _series series NOT INDEXED ON series.id = series_id "
        "WHERE time = ?1 AND +profile_offset = 0 "
        "UNION ALL SELECT 0, 0, taken - start, 1, 0, 0, stream, 0, 0, 'delta' "
        "FROM _baselines INDEXED BY _baselines_by_chain WHERE start = ?1",
        "i", time);
    while (rows_next(&rows)) {
        if (rows_is_null(&rows, 5))
            *is_partial = true;
        else if (!vector_push(arena, stored, sibling_from_row(&rows, time)))
            return arena_error(arena);
    }
    return rows_finish(&rows);
}

static struct hash group_key(const struct sibling *profile)
{
    const uint64_t fields[] = {(uint64_t)profile->time, profile->duration, profile->dated};
    return map_key(profile->family, XXH3_64bits(fields, sizeof(fields)));
}

struct error *siblings_expect(struct siblings *siblings, struct amender *amender,
                              const struct sibling *profile)
{
    if (!profile->family)
        return NULL;
    uint32_t *index = map_slot(&siblings->arena, &siblings->groups_by_key, group_key(profile));
    if (!index)
        return error_no_memory();
    if (*index == MAP_ABSENT) {
        if (!vector_push(&siblings->arena, &siblings->groups,
                         (struct sibling_group){profile->rank, MAP_ABSENT}))
            return error_no_memory();
        *index = (uint32_t)siblings->groups.count - 1;
    }

    struct sibling_group *group = &siblings->groups.items[*index];
    struct error *err = NULL;
    while (!err && profile->rank > group->best && group->last != MAP_ABSENT) {
        const struct sibling_member *member = &siblings->members.items[group->last];
        err = amend_redundancy(amender, member->profile, true);
        group->last = member->before;
    }
    group->best = MAX(group->best, profile->rank);
    return err;
}

static struct sibling_group *group_of(const struct siblings *siblings,
                                      const struct sibling *profile)
{
    return &siblings->groups.items[map_get(&siblings->groups_by_key, group_key(profile))];
}

bool siblings_outrank(const struct siblings *siblings, const struct sibling *profile)
{
    return profile->family && profile->rank < group_of(siblings, profile)->best;
}

/* False on failure. */
static bool list_dump(const struct sibling *like, uint64_t profile, uint64_t duration,
                      struct arena *arena, dump_vector *dumps)
{
    struct dump dump = {profile, like->stream, like->is_dump ? 0 : like->time,
                        saturating_add(like->time, saturate(duration)),
                        like->is_dump && like->first_is_baseline};
    return !dumps || !profile || vector_push(arena, dumps, dump);
}

struct error *siblings_add(struct siblings *siblings, const struct sibling *profile,
                           struct arena *arena, dump_vector *dumps)
{
    uint32_t index = (uint32_t)siblings->members.count;
    if (!vector_push(&siblings->arena, &siblings->members,
                     (struct sibling_member){profile->profile, profile->duration, MAP_ABSENT}))
        return error_no_memory();
    if (profile->family && !profile->redundant) {
        struct sibling_group *group = group_of(siblings, profile);
        siblings->members.items[index].before = group->last;
        group->last = index;
    }

    bool ok = true, is_dump = profile->is_dump;
    if (profile->may_share_start) {
        uint32_t *slot = map_slot(&siblings->arena, &siblings->starts,
                                  map_key(profile->stream, (uint64_t)profile->time));
        if (!slot)
            return error_no_memory();
        const struct sibling_member *first = &siblings->members.items[ *slot = MIN(*slot, index)];
        if ((is_dump = first->duration != profile->duration))
            ok = list_dump(profile, first->profile, first->duration, arena, dumps);
    }
    ok = ok && (!is_dump || list_dump(profile, profile->profile, profile->duration, arena, dumps));
    return ok ? NULL : arena_error(arena);
}
