#include "symbols/record.h"

/* Acknowledgements wait for each commit, so it is kept to some tens of milliseconds. */
#define FRAMES_PER_COMMIT 8192

/* The locations of one commit. Its strings point into the names. */
struct slice {
    const struct address_names *names;
    enum symbol_quality quality;
    struct batch batch;
    u64_vector locations;
    struct map strings, functions;
};

static bool add_string(struct slice *slice, uint32_t offset, uint32_t *index)
{
    struct batch *batch = &slice->batch;
    uint32_t *slot = map_slot(batch->arena, &slice->strings, map_key(offset, 0));
    if (!slot)
        return false;
    if (*slot == MAP_ABSENT)
        *slot = offset ? batch->strings.count : 0;
    *index = *slot;
    return *index < batch->strings.count ||
           vector_push(batch->arena, &batch->strings, text_of(slice->names->strings + offset));
}

static bool add_function(struct slice *slice, const struct named_frame *frame, uint32_t *index)
{
    struct batch *batch = &slice->batch;
    struct hash key = map_key((uint64_t)frame->system_name << 32 | frame->file, frame->start_line);
    if ((*index = map_get(&slice->functions, key)) != MAP_ABSENT)
        return true;
    *index = batch->functions.count;
    struct function function = {.start_line = frame->start_line};
    return add_string(slice, frame->name, &function.name) &&
           add_string(slice, frame->system_name, &function.system_name) &&
           add_string(slice, frame->file, &function.filename) &&
           vector_push(batch->arena, &batch->functions, function) &&
           map_put(batch->arena, &slice->functions, key, *index);
}

static bool add_location(struct slice *slice, uint64_t id, const struct frame_run *run)
{
    struct arena *arena = slice->batch.arena;
    struct line *lines = arena_array(arena, run->count, sizeof(*lines));
    if (!lines)
        return false;
    for (size_t i = 0; i < run->count; i++) {
        const struct named_frame *frame = &slice->names->frames[run->first + i];
        lines[i] = (struct line){.line = frame->line, .column = frame->column};
        if (!add_function(slice, frame, &lines[i].function))
            return false;
    }
    return vector_push(arena, &slice->batch.locations,
                       (struct location){.lines = {lines, run->count}}) &&
           vector_push(arena, &slice->locations, id);
}

static struct error *store_slice(struct store *store, void *context)
{
    struct slice *slice = context;
    return store_name_locations(store, &slice->batch, slice->locations.items, slice->quality);
}

struct error *record_names(struct symbolizer *symbolizer, const target_vector *targets,
                           const struct address_names *names, enum symbol_quality quality,
                           size_t *named)
{
    struct error *err;
    const struct frame_run *run = names->runs;
    for (size_t next = 0; next < targets->count;) {
        if (*symbolizer->host.stopping)
            return error_new(ERROR_CANCELLED, "the server is stopping");
        SCOPED(arena_deinit) struct arena arena = {.budget = symbolizer->host.budget};
        struct slice slice = {.names = names, .quality = quality};
        if ((err = batch_init(&slice.batch, &arena)))
            return err;
        for (size_t frames = 0; next < targets->count && frames < FRAMES_PER_COMMIT; next++) {
            const struct target *target = &targets->items[next];
            run += next && target[-1].address != target->address;
            if (run->count && !add_location(&slice, target->location, run))
                return arena_error(&arena);
            frames += run->count;
        }
        if (slice.locations.count && (err = symbolizer_write(symbolizer, store_slice, &slice)))
            return err;
        *named += slice.locations.count;
        symbolizer->stats.named += slice.locations.count;
    }
    return NULL;
}
