#include "query/findings/build_ids.h"

#include "model/meaning.h"
#include "query/comparison/exposure.h"

/* A build that came and went between two of these first looks is missed. */
#define FIRST_LOOKS 8
#define MOST_PROBES 400
/* Of a profile: those that show which mapping is the program, and those that it is sought in. */
#define FIRST_STACKS 24
#define MOST_STACKS 256
#define SHOWN_DIGITS 12

struct prober {
    struct plan *plan;
    bool *takes;
    struct text program; /* its file's name, once one is known */
    size_t probes;
    /* Stacks of one build share their first frames, so most probes need to load no location. */
    struct map known_locations; /* those in the program: the index of each one's build */
    text_vector builds;
    /* What the source knows without a probe, and where each series' list starts. */
    program_vector listed;
    struct map listed_series;
};

static bool may_be_program(const struct prober *prober, struct text file)
{
    return prober->program.size ? text_equal(file, prober->program) : !is_library_name(file);
}

/* Its `data` is NULL on failure. */
static struct text shown_id(struct arena *arena, struct text id)
{
    return text_mend(arena, text_truncate(id, SHOWN_DIGITS));
}

/* Of the mapping that is the program: at first, that with the most locations. `indices` are those
 * of `locations` in the batch. */
static struct error *read_build_id(struct prober *prober, const struct batch *batch,
                                   const u64_vector *locations, const uint32_t *indices,
                                   struct text *id)
{
    struct arena *arena = &prober->plan->session->arena;
    size_t *counts = arena_array(batch->arena, batch->mappings.count, sizeof(*counts)), most = 0;
    if (!counts)
        return arena_error(batch->arena);
    vector_each (location, &batch->locations)
        counts[location->mapping]++;
    struct text program = {0};
    size_t chosen = 0;
    vector_each (mapping, &batch->mappings) {
        struct text file = text_basename(batch_string(batch, mapping->filename));
        struct text own = build_id_of(batch, mapping);
        if (!own.data)
            return arena_error(batch->arena);
        size_t count = counts[mapping - batch->mappings.items];
        if (own.size && count > most && may_be_program(prober, file))
            program = file, *id = own, most = count,
            chosen = (size_t)(mapping - batch->mappings.items);
    }
    bool ok =
        !most || ((prober->program = text_copy(arena, program)).data &&
                  (*id = shown_id(arena, *id)).data && vector_push(arena, &prober->builds, *id));
    for (size_t i = 0; ok && most && i < locations->count; i++)
        if (batch->locations.items[indices[i]].mapping == chosen)
            ok = map_put(arena, &prober->known_locations, map_key(locations->items[i], 0),
                         (uint32_t)prober->builds.count - 1);
    return ok ? NULL : arena_error(arena);
}

/* Reads the mappings of the stacks of some sums. */
static struct error *read_stacks(struct prober *prober, struct slice *slice,
                                 const struct source_sum *sums, size_t count, struct text *id)
{
    struct session *session = &slice->session;
    struct source_connection *source = session->source;
    struct stack_loading loading = {source, session->state.stacks_at_once,
                                    .room = session_capacity(session) / 4};
    SCOPED(stack_cache_deinit) struct stack_cache stacks;
    stack_cache_init(&stacks, session->arena.budget);
    uint32_t *numbers = arena_array(&session->arena, count, sizeof(*numbers));
    struct error *err = numbers ? stack_cache_load(&stacks, &loading, sums, &count, numbers)
                                : session_error(session);
    const u64_vector *locations = &stacks.locations.ids.ids;
    if (err || !locations->count)
        return err;
    vector_each (location, locations) {
        uint32_t build = map_get(&prober->known_locations, map_key(*location, 0));
        if (build < prober->builds.count) {
            *id = prober->builds.items[build];
            return NULL;
        }
    }
    struct batch batch;
    uint32_t *indices = arena_array(&session->arena, locations->count, sizeof(*indices));
    if (!indices)
        return session_error(session);
    if ((err = batch_init(&batch, &slice->results)) ||
        (err = source->methods->load_locations(source, locations, &batch, indices)))
        return err;
    return read_build_id(prober, &batch, locations, indices, id);
}

/* The build of a series' profile that starts at about this time. Empty if it is unknown. */
static struct error *probe(struct prober *prober, uint32_t candidate, struct interval time,
                           struct text *id)
{
    *id = TEXT("");
    if (prober->probes++ >= MOST_PROBES)
        return NULL;
    SCOPED(slice_deinit) struct slice slice;
    prober->takes[candidate] = true;
    struct error *err = slice_init(&slice, prober->plan, time, prober->takes);
    prober->takes[candidate] = false;
    slice.plan.has_spans = true; /* a probe has no use for them */
    sum_vector sums;
    if (err || (err = plan_sum(&slice.plan,
                               &(struct source_grouping){SOURCE_EVENTS, .by_stack = true}, &sums)))
        return err;
    /* Once the program is known, any stack that has a frame in it will do. */
    size_t all = MIN(sums.count, MOST_STACKS), count = prober->program.size ? 2 : FIRST_STACKS;
    count = slice.session.state.is_remote ? all : count;
    for (size_t first = 0; !err && !id->size && first < all; first += count, count *= 2)
        err = read_stacks(prober, &slice, sums.items + first, MIN(count, all - first), id);
    return err;
}

/* A sequence whose builds are learned by bisection: series, or one series' profiles. */
struct point {
    uint32_t candidate;
    struct interval time;
    struct text build; /* no data until it is known */
};

typedef VECTOR(struct point) point_vector;

static struct error *list_programs(struct prober *prober)
{
    struct session *session = prober->plan->session;
    const struct source_methods *methods = session->source->methods;
    struct numbering index;
    struct error *err;
    if (!methods->find_programs)
        return NULL;
    if ((err = plan_index_candidates(prober->plan, &index)) ||
        (err = methods->find_programs(session->source, &index.ids, &prober->listed)))
        return err;
    for (uint32_t i = (uint32_t)prober->listed.count; i--;)
        if (!map_put(&session->arena, &prober->listed_series,
                     map_key(prober->listed.items[i].series, 0), i))
            return session_error(session);
    return NULL;
}

/* The only build that a series can have, which may have no file. NULL if it takes a probe. */
static const struct source_program *only_listed(const struct prober *prober, uint32_t candidate)
{
    uint64_t series = prober->plan->candidates.items[candidate].series->id;
    const struct source_program *none = NULL, *only = NULL;
    for (size_t i = map_get(&prober->listed_series, map_key(series, 0));
         i < prober->listed.count && prober->listed.items[i].series == series; i++) {
        const struct source_program *program = &prober->listed.items[i];
        if (!program->file.size)
            none = program;
        else if (may_be_program(prober, program->file) && only)
            return NULL;
        else if (may_be_program(prober, program->file))
            only = program;
    }
    return none && only ? only : none;
}

static struct error *learn(struct prober *prober, struct point *point)
{
    assert(point);
    if (point->build.data)
        return NULL;
    const struct source_program *listed = only_listed(prober, point->candidate);
    if (!listed)
        return probe(prober, point->candidate, point->time, &point->build);
    prober->program = listed->file.size ? listed->file : prober->program;
    point->build = shown_id(&prober->plan->session->arena, listed->build_id);
    return point->build.data ? NULL : session_error(prober->plan->session);
}

static struct error *bisect(struct prober *prober, struct point *first, struct point *last)
{
    struct error *err;
    if ((err = learn(prober, first)) || (err = learn(prober, last)) || last - first < 2)
        return err;
    if (text_equal(first->build, last->build)) {
        for (struct point *point = first + 1; point < last; point++)
            point->build = first->build;
        return NULL;
    }
    struct point *middle = first + (last - first) / 2;
    return (err = bisect(prober, first, middle)) ? err : bisect(prober, middle, last);
}

static struct error *learn_all(struct prober *prober, point_vector *points, size_t looks)
{
    struct error *err = NULL;
    size_t last = points->count - 1;
    for (size_t i = 0; !err && i < looks; i++)
        err = bisect(prober, &points->items[last * i / looks],
                     &points->items[last * (i + 1) / looks]);
    return err;
}

/* A time in which exactly one of a tenure's evenly spaced profiles starts. */
static struct point point_in(const struct tenure *tenure, uint64_t profile)
{
    __int128 length = (__int128)tenure->time.to - tenure->time.from;
    int64_t from = saturate(tenure->time.from + length * profile / tenure->profiles);
    int64_t to = saturate(tenure->time.from + length * (profile + 1) / tenure->profiles);
    return (struct point){.candidate = tenure->candidate,
                          .time = {from, MAX(to, saturating_add(from, 1))}};
}

/* Replaces the tenures of a series that outlives its process by one for each run of a build. */
static struct error *divide_series(struct prober *prober, const tenure_vector *tenures,
                                   uint32_t candidate, tenure_vector *divided)
{
    struct arena *arena = &prober->plan->session->arena;
    point_vector points = {0};
    vector_each (tenure, tenures)
        for (uint64_t i = 0; tenure->candidate == candidate && i < tenure->profiles; i++)
            if (!vector_push(arena, &points, point_in(tenure, i)))
                return arena_error(arena);
    struct error *err = points.count ? learn_all(prober, &points, FIRST_LOOKS / 2) : NULL;
    struct tenure *open = NULL;
    for (size_t i = 0; !err && i < points.count; i++) {
        const struct point *point = &points.items[i];
        if (!point->build.size)
            continue;
        if (!open || !text_equal(open->version, point->build)) {
            struct tenure next = {.candidate = candidate,
                                  .version = point->build,
                                  .time = point->time,
                                  .bounds = {open ? point->time.from : INT64_MIN, INT64_MAX}};
            if (open)
                open->bounds.to = open->time.to;
            if (!vector_push(arena, divided, next))
                return arena_error(arena);
            open = vector_last(divided);
        }
        open->time.to = point->time.to;
        open->profiles++;
    }
    vector_release(arena, &points);
    return err;
}

/* The first and the last profile of each series, in the order of their starts. */
static struct error *list_ends(struct plan *plan, const tenure_vector *tenures,
                               point_vector *firsts, point_vector *lasts)
{
    struct arena *arena = &plan->session->arena;
    uint32_t *place = arena_array(arena, plan->candidates.count, sizeof(*place));
    if (!place)
        return arena_error(arena);
    vector_each (tenure, tenures) {
        if (!place[tenure->candidate]) {
            if (!vector_push(arena, firsts, point_in(tenure, 0)) ||
                !vector_extend(arena, lasts, firsts->count))
                return arena_error(arena);
            place[tenure->candidate] = (uint32_t)firsts->count;
        }
        lasts->items[place[tenure->candidate] - 1] = point_in(tenure, tenure->profiles - 1);
    }
    return NULL;
}

/* A profile need not have a frame in the program. */
static bool differ(struct text a, struct text b)
{
    return a.size && b.size && !text_equal(a, b);
}

struct error *build_ids_divide(struct plan *plan, tenure_vector *tenures, bool *has_builds)
{
    struct arena *arena = &plan->session->arena;
    struct prober prober = {.plan = plan, .takes = arena_array(arena, plan->candidates.count, 1)};
    struct text *builds = arena_array(arena, plan->candidates.count, sizeof(*builds));
    point_vector firsts = {0}, lasts = {0};
    *has_builds = false;
    if (!prober.takes || !builds)
        return arena_error(arena);
    struct error *err = list_ends(plan, tenures, &firsts, &lasts);
    if (err || !firsts.count)
        return err;
    assert(lasts.items && lasts.count == firsts.count);
    if ((err = list_programs(&prober)) || (err = learn(&prober, vector_last(&lasts))) ||
        (err = learn(&prober, firsts.items)) || !prober.program.size ||
        (err = learn_all(&prober, &firsts, FIRST_LOOKS)) || (err = learn(&prober, lasts.items)))
        return err;

    /* If the oldest and the newest series keep their builds, each is taken to be one process. */
    bool are_processes = !differ(firsts.items[0].build, lasts.items[0].build) &&
                         !differ(vector_last(&firsts)->build, vector_last(&lasts)->build);
    tenure_vector divided = {0};
    vector_each (first, &firsts) {
        builds[first->candidate] = first->build;
        if (!are_processes && (err = divide_series(&prober, tenures, first->candidate, &divided)))
            return err;
    }
    vector_each (tenure, tenures) {
        if (!are_processes || !builds[tenure->candidate].size)
            continue;
        if (!vector_push(arena, &divided, *tenure))
            return arena_error(arena);
        vector_last(&divided)->version = builds[tenure->candidate];
    }
    vector_each (tenure, &divided)
        *has_builds |= !text_equal(tenure->version, divided.items[0].version);
    if (*has_builds)
        *tenures = divided;
    return NULL;
}
