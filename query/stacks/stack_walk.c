#include "query/stacks/stack_walk.h"

#include "base/containers/sort.h"
#include "query/stacks/walker.h"

#include <stdlib.h>

/* Fewer stacks than this are not worth a second thread. */
#define STACKS_WORTH_SHARING 16384
/* What a sum usually takes while it is walked, with its stack and the bases of that: if most of
 * those are selected too, and among a few neighbours. */
#define BYTES_PER_SUM 130
#define BYTES_PER_LONE_SUM 220
/* What a thread takes besides: its piece, and the steps by which its tables grow. */
#define BYTES_PER_THREAD (2 * MIB)
/* Enough to divide the sums evenly. */
#define KEYS_SAMPLED 512
/* The low bits of a group are a hash of the service, and the others the rule. */
#define SERVICE_BITS 8

/* Groups the members by their profiles' rules for dropping frames, and then by service: the stacks
 * of a service share their bases and locations, so it pays to load them together. */
static struct error *group_by_rule(struct stack_walk *walk)
{
    struct plan *plan = walk->plan;
    struct arena *arena = &plan->session->arena;
    struct map numbers = {0};
    vector_each (member, &plan->members) {
        struct labels labels = member->candidate->series->level->labels;
        const struct text *drop = labels_find(labels, TEXT("pprof.profile.drop_frames"));
        const struct text *keep = labels_find(labels, TEXT("pprof.profile.keep_frames"));
        struct drop_rule rule = {0};
        if (drop && drop->size)
            rule = (struct drop_rule){*drop, keep ? *keep : (struct text){0}};
        uint32_t *slot = map_slot(arena, &numbers, hash_extend(hash_text(rule.drop), rule.keep));
        if (!slot || (*slot == MAP_ABSENT && !vector_push(arena, &walk->rules, rule)))
            return arena_error(arena);
        if (*slot == MAP_ABSENT)
            *slot = (uint32_t)walk->rules.count - 1;
        if (*slot >> (32 - SERVICE_BITS))
            return error_new(ERROR_TOO_LARGE, "the selection has too many values of drop_frames");
        struct hash service = hash_text(member->candidate->series->level->service_name);
        member->group = *slot << SERVICE_BITS | (uint32_t)(service.low >> (64 - SERVICE_BITS));
    }
    return NULL;
}

struct error *stack_walk_init(struct stack_walk *walk, struct plan *plan, struct naming *naming,
                              struct stack_walk_options options)
{
    *walk = (struct stack_walk){.plan = plan};
    stack_sums_init(&walk->sums, plan->session,
                    (struct stack_sums_options){.sample_size = options.sample_size});
    struct error *err;
    if ((err = frame_filter_init(&walk->filter, naming, plan->selection, options.function,
                                 plan->kind == KIND_OFF_CPU)) ||
        (err = group_by_rule(walk)) ||
        (err = stack_sums_add(&walk->sums, plan,
                              options.counts_events ? SOURCE_EVENTS : SOURCE_VALUES)))
        return err;
    if (naming->may_omit_lines && plan->filter.estimation && plan->filter.estimation->margin > 0)
        naming->detail = FRAMES_WITHOUT_LINES;
    plan->found_events = false; /* unless some pass */
    walk->threads =
        walk->sums.count < STACKS_WORTH_SHARING ? 1 : parallel_threads(plan->session->source);
    return NULL;
}

void stack_walk_deinit(struct stack_walk *walk)
{
    stack_sums_deinit(&walk->sums);
}

size_t stack_walk_visitor_room(const struct stack_walk *walk)
{
    return session_capacity(walk->plan->session) / 6 / walk->threads;
}

bool stack_walk_economize(struct stack_walk *walk)
{
    if (walk->is_frugal)
        return false;
    walk->is_frugal = true;
    walk->threads = 1;
    for (size_t i = 0; i < SOURCE_MAX_THREADS; i++)
        stack_cache_deinit(&walk->plan->session->cache->stacks[i]);
    return true;
}

/* A run over the sums of one rule. */
struct run {
    struct stack_walk *walk;
    struct piece_visitor visitor;
    const struct stack_sums *sums;
    uint32_t rule;
    /* Gives out neighbouring stacks, which share the most. NULL if all fit in memory: then thread i
     * takes the ids from `bounds[i]` on, which its cache has from a similar query. */
    struct stack_sums_reader *reader;
    pthread_mutex_t reading;
    uint64_t bounds[SOURCE_MAX_THREADS];
    _Atomic int64_t magnitude;
};

/* One thread's part in it. */
struct worker {
    struct run *run;
    struct source_connection *source;
    struct stack_cache *stacks;
    struct walker walker;
    sum_vector pending;
    u32_vector numbers; /* of their stacks */
    size_t bytes_per_sum;
};

static void worker_deinit(struct worker *worker)
{
    walker_deinit(&worker->walker);
}

/* What a thread's stacks may take. That shrinks as names, or other queries, fill the budget. */
static size_t room_for_stacks(const struct stack_walk *walk, size_t held)
{
    const struct session *session = walk->plan->session;
    size_t capacity = session_capacity(session);
    size_t available = MIN(budget_available(session->arena.budget), capacity);
    size_t room = MIN(capacity / 16 * (walk->is_frugal ? 2 : 10) / walk->threads,
                      (held + available / walk->threads) / 4 * 3);
    return room - MIN(room / 2, BYTES_PER_THREAD);
}

/* The oldest stacks are the bases of the others, so their thread has fewer to add and gets more. */
static void divide(struct run *run)
{
    const sum_vector *list = &run->sums->list;
    size_t threads = run->walk->threads;
    if (threads == 1 || !list->count)
        return;
    uint64_t keys[KEYS_SAMPLED];
    for (size_t i = 0; i < KEYS_SAMPLED; i++)
        keys[i] = list->items[i * list->count / KEYS_SAMPLED].key;
    qsort(keys, KEYS_SAMPLED, sizeof(*keys), compare_u64);
    for (size_t i = 1; i < threads; i++)
        run->bounds[i] = keys[KEYS_SAMPLED * (2 * i + 1) / (2 * threads + 1)];
}

static struct error *take_own(struct worker *worker)
{
    const struct run *run = worker->run;
    size_t thread = worker->walker.thread;
    bool is_last = thread + 1 == run->walk->threads;
    vector_each (sum, &run->sums->list)
        if (sum->key >= run->bounds[thread] && (is_last || sum->key < run->bounds[thread + 1]) &&
            !vector_push(&worker->walker.arena, &worker->pending, *sum))
            return arena_error(&worker->walker.arena);
    return NULL;
}

static struct error *take_next(struct worker *worker, size_t count)
{
    struct run *run = worker->run;
    struct stack_sums_reader *reader = run->reader;
    sum_vector *pending = &worker->pending;
    count = MIN(count, run->sums->count / run->walk->threads + 1);
    struct error *err = NULL;
    pthread_mutex_lock(&run->reading);
    while (!err && pending->count < count && !reader->is_done &&
           reader->current.group >> SERVICE_BITS == run->rule)
        err = vector_push(&worker->walker.arena, pending, reader->current)
                  ? stack_sums_reader_next(reader)
                  : arena_error(&worker->walker.arena);
    pthread_mutex_unlock(&run->reading);
    return err;
}

/* Walks up to `count` of the pending sums. */
static struct error *walk_some(struct worker *worker, size_t count, size_t room)
{
    struct stack_walk *walk = worker->run->walk;
    struct session *session = walk->plan->session;
    struct stack_cache *stacks = worker->stacks;
    sum_vector *pending = &worker->pending;
    struct stack_loading loading = {worker->source, session->state.stacks_at_once, room,
                                    WALK_ORDER_BYTES_PER_STACK + sizeof(*pending->items)};
    if (!vector_reserve(&worker->walker.arena, &worker->numbers, count))
        return arena_error(&worker->walker.arena);
    enum frame_detail detail = walk->filter.naming->detail;
    if (stacks->locations.detail != detail)
        stack_cache_deinit(stacks);
    struct error *err =
        stack_cache_load(stacks, &loading, pending->items, &count, worker->numbers.items);
    stacks->locations.detail = detail;
    if (!err && (err = frames_load(session->cache, worker->source,
                                   (struct thread_share){worker->walker.thread, walk->threads},
                                   &stacks->arena, &stacks->locations)))
        stack_cache_deinit(stacks);

    SCOPED(walk_order_deinit) struct walk_order order = {0};
    if (err ||
        (err = walk_order_init(&order, stacks, pending->items, worker->numbers.items, count)))
        return err;
    /* A load that does not fit is wasted, so the estimate falls only slowly. */
    worker->bytes_per_sum = MAX(stack_cache_size(stacks, loading.extra) / count * 9 / 8 + 1,
                                worker->bytes_per_sum - worker->bytes_per_sum / 16);
    pending->count -= count;
    memmove(pending->items, pending->items + count, pending->count * sizeof(*pending->items));
    return walker_follow(&worker->walker, &order);
}

static struct error *work(void *context, size_t thread, struct source_connection *source)
{
    struct run *run = context;
    struct stack_cache *stacks = &run->walk->plan->session->cache->stacks[thread];
    SCOPED(worker_deinit)
    struct worker worker = {run, source, stacks,
                            .bytes_per_sum =
                                run->reader ? BYTES_PER_LONE_SUM : BYTES_PER_SUM * 3 / 4};
    sum_vector *pending = &worker.pending;
    walker_init(&worker.walker, run->walk, run->visitor, thread, source->query);
    struct error *err = run->reader ? NULL : take_own(&worker);
    for (bool is_first = true; !err; is_first = false) {
        size_t room = room_for_stacks(run->walk, stacks->arena.size);
        size_t count = room / worker.bytes_per_sum + 1;
        if ((run->reader && (err = take_next(&worker, count))) || !pending->count)
            break;
        if (!is_first)
            stack_cache_deinit(stacks);
        if (!is_first && !run->reader &&
            !sort_by_leading_u64(&worker.walker.arena, pending->items, pending->count,
                                 sizeof(*pending->items)))
            return arena_error(&worker.walker.arena);
        err = walk_some(&worker, MIN(pending->count, count), room);
    }
    if (run->reader) /* the last few stacks are of no use to the next query */
        stack_cache_deinit(stacks);
    run->magnitude += worker.walker.magnitude;
    return err;
}

static struct error *run_rule(struct run *run, uint32_t rule)
{
    struct stack_walk *walk = run->walk;
    assert(rule < walk->rules.count);
    struct error *err = frame_filter_set_rule(&walk->filter, walk->rules.items[run->rule = rule]);
    if (err && err->code == ERROR_USAGE) {
        struct error *refusal = err;
        err = walk->has_run || run->sums != &walk->sums
                  ? NULL
                  : plan_note(walk->plan, "no frames were dropped: %s", refusal->message);
        error_destroy(refusal);
    }
    return err ? err : parallel_run(walk->plan->session->source, walk->threads, work, run);
}

struct error *stack_walk_run(struct stack_walk *walk, struct stack_sums *sums,
                             struct piece_visitor visitor)
{
    struct session *session = walk->plan->session;
    struct run run = {walk, visitor, sums, .reading = PTHREAD_MUTEX_INITIALIZER};
    SCOPED(stack_sums_reader_deinit) struct stack_sums_reader reader = {0};
    struct error *err = NULL;
    size_t size = MIN(sums->count, SIZE_MAX / BYTES_PER_SUM) * BYTES_PER_SUM;
    session_room(session, 2 * MIN(size, session_capacity(session)));
    if (!sums->is_spilled && walk->rules.count == 1 &&
        size <= room_for_stacks(walk, SIZE_MAX / 2) * walk->threads) {
        divide(&run);
        err = run_rule(&run, 0);
    } else {
        err = stack_sums_reader_init(run.reader = &reader, sums);
        while (!err && !reader.is_done)
            err = run_rule(&run, reader.current.group >> SERVICE_BITS);
    }
    if (!err && sums == &walk->sums && !walk->has_run) {
        walk->has_run = true;
        walk->plan->found_events = run.magnitude;
        walk->plan->magnitude += run.magnitude;
    }
    return err;
}

struct error *plan_walk_stacks(struct plan *plan, struct naming *naming,
                               struct piece_visitor visitor)
{
    SCOPED(stack_walk_deinit) struct stack_walk walk;
    struct error *err = stack_walk_init(&walk, plan, naming, (struct stack_walk_options){0});
    return err ? err : stack_walk_run(&walk, &walk.sums, visitor);
}

struct error *plan_filter_stacks(struct plan *plan, struct naming *naming, struct text function)
{
    if (!function.size && !selection_filters_frames(plan->selection))
        return NULL;
    SCOPED(stack_walk_deinit) struct stack_walk walk;
    struct error *err = stack_walk_init(
        &walk, plan, naming, (struct stack_walk_options){function, .counts_events = true});
    if (err)
        return err;
    if (!(walk.passed = arena_array(&plan->session->arena, 1, sizeof(*walk.passed))))
        return session_error(plan->session);
    err = stack_walk_run(&walk, &walk.sums, (struct piece_visitor){0});
    plan->filter.stacks = walk.passed;
    vector_each (member, &plan->members)
        member->group = 0;
    return err;
}
