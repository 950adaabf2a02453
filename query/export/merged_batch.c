#include "query/export/merged_batch.h"

/* In the batch, and again when it is encoded. */
#define BYTES_PER_SAMPLE 256
#define BYTES_PER_FRAME 12
#define BYTES_PER_LOCATION 512

struct filling {
    struct merged_source *source;
    struct batch *batch;
    struct stack_cache *stacks;
    struct arena arena;
    size_t size, first_stack;
    struct numbering locations;      /* of their numbers in the cache */
    struct numbering sets;           /* of the source's ids */
    VECTOR(struct sample) * samples; /* for each column */
};

static void filling_deinit(struct filling *filling)
{
    arena_deinit(&filling->arena);
}

/* Reads until `count` sums are pending, and on to the last of that stack. */
static struct error *read_sums(struct merged_source *source, size_t count)
{
    struct stack_sums_reader *reader = source->reader;
    sum_vector *pending = &source->pending;
    struct error *err = NULL;
    while (!err && !reader->is_done &&
           (pending->count < count || vector_last(pending)->key == reader->current.key))
        err = vector_push(&source->session->arena, pending, reader->current)
                  ? stack_sums_reader_next(reader)
                  : session_error(source->session);
    return err;
}

/* Appends a stack to the batch. For now, its locations are their numbers in `locations`. */
static struct error *add_stack(struct filling *filling, uint32_t number)
{
    const struct stack_cache *cache = filling->stacks;
    struct batch *batch = filling->batch;
    struct stack_entry stack = cache->stacks.items[number];
    size_t depth = (size_t)stack.kept + stack.count, left = depth;
    size_t known = filling->locations.ids.count;
    uint32_t *locations = arena_array(batch->arena, depth, sizeof(*locations));
    if (!locations ||
        !vector_push(batch->arena, &batch->stacks, (struct stack){{locations, depth}}))
        return arena_error(batch->arena);
    for (; left; stack = cache->stacks.items[stack.base]) {
        if (left <= stack.kept || left - stack.kept > stack.count)
            return stack_cache_damaged();
        for (; left > stack.kept; left--) {
            uint32_t location = cache->path.items[stack.first + left - 1 - stack.kept];
            location = numbering_add(&filling->arena, &filling->locations, location);
            if ((locations[depth - left] = location) == ID_ABSENT)
                return arena_error(&filling->arena);
        }
    }
    filling->size += (filling->locations.ids.count - known) * BYTES_PER_LOCATION;
    return NULL;
}

/* Of the batch's last stack. For now, a sample's link is its number in `sets`. */
static struct error *add_sample(struct filling *filling, const struct source_sum *sum)
{
    struct merged_source *source = filling->source;
    struct batch *batch = filling->batch;
    size_t index = sum->group % source->columns.count;
    struct merged_column *column = &source->columns.items[index];
    int64_t value = rounding_divide(&column->rounding, column->divisor, sum->value);
    if (!value)
        return NULL;
    uint32_t set = numbering_add(&filling->arena, &filling->sets,
                                 source->sets->ids.items[sum->group / source->columns.count]);
    if (set == ID_ABSENT)
        return arena_error(&filling->arena);
    struct sample sample = {(uint32_t)batch->stacks.count - 1, set, .observations = 1,
                            .values = arena_copy(batch->arena, &value, sizeof(value))};
    filling->size +=
        BYTES_PER_SAMPLE + vector_last(&batch->stacks)->locations.count * BYTES_PER_FRAME;
    return sample.values && vector_push(batch->arena, &filling->samples[index], sample)
               ? NULL
               : arena_error(batch->arena);
}

static struct error *add_samples(struct filling *filling, size_t room)
{
    struct session *session = filling->source->session;
    sum_vector *pending = &filling->source->pending;
    size_t count = pending->count, done = 0;
    uint32_t *numbers = arena_alloc(&filling->arena, count * sizeof(*numbers));
    if (!numbers)
        return arena_error(&filling->arena);
    struct stack_loading loading = {session->source, session->state.stacks_at_once,
                                    .room = MAX(room, session_capacity(session) / 3)};
    struct error *err =
        stack_cache_load(filling->stacks, &loading, pending->items, &count, numbers);
    while (!err && done < count && (!done || filling->size < room)) {
        uint64_t stack = pending->items[done].key;
        err = add_stack(filling, numbers[done]);
        for (; !err && done < pending->count && pending->items[done].key == stack; done++)
            err = add_sample(filling, &pending->items[done]);
    }
    pending->count -= done;
    memmove(pending->items, pending->items + done, pending->count * sizeof(*pending->items));
    return err;
}

/* Takes the hidden lines out of a location. It becomes ID_ABSENT if none is left. */
static struct error *hide_lines(struct filling *filling, uint32_t number, uint32_t *index)
{
    struct frame_filter *filter = filling->source->filter;
    const struct location_table *table = &filling->stacks->locations;
    const uint32_t *frames = location_frames(table, &table->entries.items[number]);
    uint32_t count = table->entries.items[number].count;
    struct location *location = &filling->batch->locations.items[*index];
    struct line *lines = arena_array(filling->batch->arena, count, sizeof(*lines));
    size_t shown = 0;
    if (!lines)
        return arena_error(filling->batch->arena);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t frame = frames[count - 1 - i];
        struct error *err = frame_filter_meet(filter, frame);
        if (err)
            return err;
        if (filter->of_frame.items[frame] & FRAME_HIDDEN)
            continue;
        if (i < location->lines.count)
            lines[shown] = location->lines.items[i];
        shown++;
    }
    location->lines.items = lines;
    location->lines.count = MIN(location->lines.count, shown);
    *index = shown ? *index : ID_ABSENT;
    return NULL;
}

static struct error *hide_frames(struct filling *filling, uint32_t *indices)
{
    struct session *session = filling->source->session;
    struct stack_cache *stacks = filling->stacks;
    struct error *err = frames_load(session->cache, session->source, (struct thread_share){0, 1},
                                    &stacks->arena, &stacks->locations);
    if (err)
        stack_cache_deinit(stacks);
    else
        err = frame_filter_extend(filling->source->filter);
    for (size_t i = 0; !err && i < filling->locations.ids.count; i++)
        err = hide_lines(filling, (uint32_t)filling->locations.ids.items[i], &indices[i]);
    return err;
}

static struct error *complete_stacks(struct filling *filling)
{
    struct source_connection *source = filling->source->session->source;
    struct batch *batch = filling->batch;
    const u64_vector *numbers = &filling->locations.ids;
    if (!numbers->count)
        return NULL;
    u64_vector ids = {0};
    uint32_t *indices = arena_array(&filling->arena, numbers->count, sizeof(*indices));
    if (!indices || !vector_reserve(&filling->arena, &ids, numbers->count))
        return arena_error(&filling->arena);
    vector_each (number, numbers)
        ids.items[ids.count++] = filling->stacks->locations.ids.ids.items[*number];
    struct error *err;
    if ((err = source->methods->load_locations(source, &ids, batch, indices)) ||
        (filling->source->filter->hide && (err = hide_frames(filling, indices))))
        return err;

    for (size_t i = filling->first_stack; i < batch->stacks.count; i++) {
        struct indices *stack = &batch->stacks.items[i].locations;
        uint32_t *locations = (uint32_t *)stack->items;
        size_t kept = 0;
        for (size_t depth = 0; depth < stack->count; depth++)
            if (indices[locations[depth]] != ID_ABSENT)
                locations[kept++] = indices[locations[depth]];
        stack->count = kept;
    }
    return NULL;
}

static struct error *complete_samples(struct filling *filling)
{
    struct source_connection *source = filling->source->session->source;
    u64_vector ids = numbering_since(&filling->sets, 1);
    struct indices *sets = arena_array(&filling->arena, ids.count + 1, sizeof(*sets));
    if (!sets)
        return arena_error(&filling->arena);
    struct error *err =
        ids.count
            ? source->methods->load_sets(source, &ids, &(struct projection){.kind = PROJECT_ALL},
                                         filling->batch, sets + 1)
            : NULL;
    for (size_t i = 0; !err && i < filling->source->columns.count; i++) {
        vector_each (sample, &filling->samples[i]) {
            sample->attributes = sets[sample->link];
            sample->link = 0;
        }
        filling->batch->profiles.items[i].samples.items = filling->samples[i].items;
        filling->batch->profiles.items[i].samples.count = filling->samples[i].count;
    }
    return err;
}

struct error *merged_batch_fill(struct merged_source *source, size_t room, struct batch *batch)
{
    struct session *session = source->session;
    SCOPED(filling_deinit)
    struct filling filling = {source, batch, &session->cache->stacks[0], session_arena(session),
                              .first_stack = batch->stacks.count};
    struct error *err = read_sums(source, room / (2 * BYTES_PER_SAMPLE) + 1);
    if (err || !source->pending.count)
        return err;
    filling.samples = arena_array(&filling.arena, source->columns.count, sizeof(*filling.samples));
    if (!filling.samples || numbering_add(&filling.arena, &filling.sets, 0) == ID_ABSENT)
        return arena_error(&filling.arena);
    if ((err = add_samples(&filling, room)) || (err = complete_stacks(&filling)))
        return err;
    return complete_samples(&filling);
}
