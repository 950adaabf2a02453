#include "query/stacks/stack_sums.h"

#include "base/containers/sort.h"

#include <endian.h>
#include <math.h>

#define KEY_SIZE (sizeof(uint64_t) + sizeof(uint32_t))

void stack_sums_init(struct stack_sums *sums, struct session *session,
                     struct stack_sums_options options)
{
    *sums = (struct stack_sums){options, session, .arena = session_arena(session)};
    spill_init(&sums->spill, session_spool_options(session, 1));
}

void stack_sums_deinit(struct stack_sums *sums)
{
    spill_deinit(&sums->spill);
    arena_deinit(&sums->arena);
}

/* The sample is a Poisson sample: each sum is in it with a chance of its magnitude over the
 * threshold, which rises whenever the sample is full. The draw is a hash, so that it can be made
 * again, and a query gives the same sample each time. */
static bool is_drawn(const struct source_sum *sum, double threshold)
{
    uint64_t bits = (sum->key + (uint64_t)sum->value * 0x632be59bd9b4e019) * 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 32) * 0xd6e8feb86659fd93;
    return fabs((double)sum->value) > (double)((bits >> 32) + 1) * 0x1p-32 * threshold;
}

static void thin_sample(struct stack_sums *sums)
{
    sum_vector *sample = &sums->sample;
    size_t kept = 0;
    double least = INFINITY;
    vector_each (sum, sample)
        least = fmin(least, fabs((double)sum->value));
    sums->threshold = fmax(sums->threshold * (sums->is_spilled ? 1.125 : 1.5), fmax(least, 1));
    vector_each (sum, sample)
        if (is_drawn(sum, sums->threshold))
            sample->items[kept++] = *sum;
    sample->count = kept;
}

/* False on failure. */
static bool draw_from(struct stack_sums *sums, const sum_vector *more)
{
    if (!sums->options.sample_size)
        return true;
    vector_each (sum, more) {
        if (is_drawn(sum, sums->threshold) && !vector_push(&sums->arena, &sums->sample, *sum))
            return false;
        while (sums->sample.count > sums->options.sample_size)
            thin_sample(sums);
    }
    return true;
}

struct error *stack_sums_sample(struct stack_sums *sums, size_t size, struct stack_sums *sample)
{
    if (!sums->is_spilled)
        sums->options.sample_size = size;
    if (!sums->is_spilled && !sums->sample.count && !draw_from(sums, &sums->list))
        return arena_error(&sums->arena);
    /* Scaled down, so that they cannot overflow. */
    double unit = fmax(((double)sums->magnitude + sums->threshold) * 0x1p-40, 0x1p-10);
    vector_each (sum, &sums->sample) {
        struct source_sum raised = *sum;
        raised.value = (int64_t)ceil(fmax(fabs((double)sum->value), sums->threshold) / unit);
        if (!vector_push(&sample->arena, &sample->list, raised))
            return arena_error(&sample->arena);
    }
    sample->count = sample->list.count;
    return NULL;
}

static bool is_before(const struct source_sum *a, const struct source_sum *b, bool stack_first)
{
    bool by_key = stack_first ? a->key != b->key : a->group == b->group;
    return by_key ? a->key < b->key : a->group < b->group;
}

/* The sort takes only a leading key, so the group takes the key's place for a while. */
static bool sort_by_group(struct arena *arena, sum_vector *list)
{
    struct grouped {
        uint64_t group, key;
        int64_t value;
    } grouped;
    static_assert(sizeof(grouped) == sizeof(*list->items), "one takes the other's place");
    vector_each (sum, list)
        memcpy(sum, &(struct grouped){sum->group, sum->key, sum->value}, sizeof(*sum));
    bool ok = sort_by_leading_u64(arena, list->items, list->count, sizeof(*list->items));
    vector_each (sum, list) {
        memcpy(&grouped, sum, sizeof(grouped));
        *sum = (struct source_sum){grouped.key, grouped.value, (uint32_t)grouped.group};
    }
    return ok;
}

struct error *stack_sums_sort(struct stack_sums *sums)
{
    sum_vector *list = &sums->list;
    bool stack_first = sums->options.stack_first;
    size_t sorted = 1;
    while (sorted < list->count &&
           !is_before(&list->items[sorted], &list->items[sorted - 1], stack_first))
        sorted++;
    bool ok = sorted >= list->count ||
              ((!stack_first || sort_by_group(&sums->arena, list)) &&
               sort_by_leading_u64(&sums->arena, list->items, list->count, sizeof(*list->items)) &&
               (stack_first || sort_by_group(&sums->arena, list)));
    return ok ? NULL : arena_error(&sums->arena);
}

static struct error *spill_list(struct stack_sums *sums)
{
    bool stack_first = sums->options.stack_first;
    sums->is_spilled = true;
    struct error *err = stack_sums_sort(sums);
    if (!err && !draw_from(sums, &sums->list))
        return arena_error(&sums->arena);
    for (size_t i = 0; !err && i < sums->list.count; i++) {
        const struct source_sum *sum = &sums->list.items[i];
        char key[KEY_SIZE];
        memcpy(key + (stack_first ? 0 : 4), &(uint64_t){htobe64(sum->key)}, 8);
        memcpy(key + (stack_first ? 8 : 0), &(uint32_t){htobe32(sum->group)}, 4);
        err = spill_add(&sums->spill, (struct text){key, sizeof(key)}, sum->value);
    }
    sums->list.count = 0;
    return err;
}

static void count_sums(struct stack_sums *sums, const sum_vector *more)
{
    sums->count += more->count;
    vector_each (sum, more)
        sums->magnitude += sum->value < 0 ? -(__int128)sum->value : sum->value;
}

/* Collects sums in the list, and spills that whenever it is full. */
static struct error *take(void *context, sum_vector *more)
{
    struct stack_sums *sums = context;
    size_t most = session_capacity(sums->session) / 32 / sizeof(*more->items);
    count_sums(sums, more);
    vector_each (sum, more) {
        struct error *err;
        if (sums->list.count >= most && (err = spill_list(sums)))
            return err;
        if (!vector_push(&sums->arena, &sums->list, *sum))
            return arena_error(&sums->arena);
    }
    return NULL;
}

static struct error *add_once(struct stack_sums *sums, struct plan *plan,
                              enum source_quantity quantity)
{
    struct session *session = plan->session;
    struct sum_drain drain = {session_room(session, session_capacity(sums->session) / 3), take,
                              sums};
    sum_vector rest;
    sums->magnitude = 0;
    struct error *err = plan_sum(
        plan, &(struct source_grouping){quantity, .by_stack = true, .drain = &drain}, &rest);
    if (err)
        return err;
    if (!sums->count && arena_adopt(&sums->arena, &session->arena, rest.items,
                                    rest.capacity * sizeof(*rest.items))) {
        count_sums(sums, &rest);
        sums->list = rest;
    } else {
        err = take(sums, &rest);
        vector_release(&session->arena, &rest);
    }
    /* A list must leave room for its stacks. */
    bool is_long =
        sums->list.count * sizeof(*rest.items) > budget_available(sums->arena.budget) / 4;
    if (!err && (sums->is_spilled || is_long)) {
        err = spill_list(sums);
        vector_release(&sums->arena, &sums->list);
    }
    return err;
}

struct error *stack_sums_add(struct stack_sums *sums, struct plan *plan,
                             enum source_quantity quantity)
{
    struct error *err = sums->list.count ? spill_list(sums) : NULL;
    size_t runs = spill_end_run(&sums->spill);
    uint64_t count = sums->count;
    /* As in plan_sum, each round leaves out a series or fails. */
    while (!err && !(err = add_once(sums, plan, quantity)) &&
           (err = plan_check_magnitude(sums->magnitude)) && !(err = plan_drop_absurd(plan, err))) {
        spill_end_run(&sums->spill);
        sums->spill.runs.count = runs;
        sums->count = count;
        sums->list.count = sums->sample.count = 0;
        sums->threshold = 0;
    }
    plan->found_events |= sums->magnitude != 0;
    return err;
}

struct error *stack_sums_reader_init(struct stack_sums_reader *reader, struct stack_sums *sums)
{
    *reader = (struct stack_sums_reader){.sums = sums};
    struct error *err = sums->is_spilled ? spill_reader_init(&reader->spilled, &sums->spill, 1)
                                         : stack_sums_sort(sums);
    return err ? err : stack_sums_reader_next(reader);
}

void stack_sums_reader_deinit(struct stack_sums_reader *reader)
{
    spill_reader_deinit(&reader->spilled);
}

static struct error *next_spilled(struct stack_sums_reader *reader)
{
    const struct spill_reader *spilled = &reader->spilled;
    bool stack_first = reader->sums->options.stack_first;
    if ((reader->is_done = spilled->is_done))
        return NULL;
    if (spilled->key.size != KEY_SIZE)
        return error_new(ERROR_FAILED, "a temporary file was damaged");
    uint64_t key;
    uint32_t group;
    memcpy(&key, spilled->key.data + (stack_first ? 0 : 4), 8);
    memcpy(&group, spilled->key.data + (stack_first ? 8 : 0), 4);
    reader->current = (struct source_sum){be64toh(key), spilled->value, be32toh(group)};
    return spill_reader_next(&reader->spilled);
}

struct error *stack_sums_reader_next(struct stack_sums_reader *reader)
{
    const sum_vector *list = &reader->sums->list;
    struct source_sum *current = &reader->current;
    if (reader->sums->is_spilled)
        return next_spilled(reader);
    if ((reader->is_done = reader->next == list->count))
        return NULL;
    *current = list->items[reader->next++];
    while (reader->next < list->count && list->items[reader->next].key == current->key &&
           list->items[reader->next].group == current->group)
        current->value += list->items[reader->next++].value;
    return NULL;
}
