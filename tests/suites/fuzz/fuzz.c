#include "tests/suites/fuzz/fuzz.h"

#include "proto/otlp/decoder.h"
#include "proto/otlp/otlp.h"
#include "proto/pprof/pprof.h"

/* Returns the memory that the run held at its end. */
static size_t run(struct text input, size_t memory)
{
    struct budget budget = {.limit = memory};
    struct arena arena = {.budget = &budget};
    struct error *err = fuzz(&arena, input);
    assert(!err || err->message[0]);
    error_destroy(err);
    size_t used = arena.size;
    arena_deinit(&arena);
    assert(!budget.used);
    return used;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct text input = {(const char *)data, size};
    size_t used = run(input, 64 * MIB);
    struct hash dice = hash_text(input);
    if (used && dice.high % 4 == 0)
        run(input, dice.low % used);
    return 0;
}

static void check_indices(struct indices indices, size_t count)
{
    vector_each (index, &indices)
        assert(*index < count);
}

static void check_dictionary(const struct batch *batch)
{
    size_t strings = batch->strings.count, attributes = batch->attributes.count;
    assert(strings && attributes && batch->mappings.count && batch->functions.count &&
           batch->locations.count && batch->stacks.count && batch->links.count);
    vector_each (attribute, &batch->attributes)
        assert(attribute->key < strings && attribute->unit < strings);
    vector_each (mapping, &batch->mappings) {
        assert(mapping->filename < strings);
        check_indices(mapping->attributes, attributes);
    }
    vector_each (function, &batch->functions)
        assert(MAX(function->name, MAX(function->system_name, function->filename)) < strings);
    vector_each (location, &batch->locations) {
        assert(location->mapping < batch->mappings.count);
        check_indices(location->attributes, attributes);
        vector_each (line, &location->lines)
            assert(line->function < batch->functions.count);
    }
    vector_each (stack, &batch->stacks)
        check_indices(stack->locations, batch->locations.count);
    vector_each (link, &batch->links)
        assert(MAX(link->trace_id.size, link->span_id.size) <= BATCH_MAX_ID_SIZE);
    vector_each (resource, &batch->resources)
        check_indices(resource->attributes, attributes);
    vector_each (scope, &batch->scopes)
        check_indices(scope->attributes, attributes);
}

static void check_profile(const struct batch *batch, const struct profile *profile)
{
    assert(profile->resource < batch->resources.count && profile->scope < batch->scopes.count);
    assert(MAX(profile->sample_type.type, profile->sample_type.unit) < batch->strings.count);
    assert(MAX(profile->period_type.type, profile->period_type.unit) < batch->strings.count);
    assert(profile->id.size <= BATCH_MAX_ID_SIZE);
    check_indices(profile->attributes, batch->attributes.count);
    vector_each (sample, &profile->samples) {
        assert(sample->stack < batch->stacks.count && sample->link < batch->links.count);
        assert(sample->observations && (sample->values || sample->timestamps));
        check_indices(sample->attributes, batch->attributes.count);
    }
}

static struct error *through_protobuf(const struct batch *batch)
{
    struct arena *arena = batch->arena;
    struct text first, second;
    struct batch again;
    struct error *err;
    if ((err = otlp_encode(arena, OTLP_PROTOBUF, batch, &first)) ||
        (err = otlp_decode_protobuf(arena, first, SIZE_MAX, 1 << REVISION_1_10, &again)) ||
        (err = otlp_encode(arena, OTLP_PROTOBUF, &again, &second)))
        return err;
    assert(!again.rejected && text_equal(first, second));
    return NULL;
}

static struct error *through_json(const struct batch *batch)
{
    struct text json;
    struct batch again;
    struct error *err;
    if ((err = otlp_encode(batch->arena, OTLP_JSON, batch, &json)) ||
        (err = otlp_decode(batch->arena, OTLP_JSON, json, SIZE_MAX, &again)))
        return err;
    assert(!again.rejected && again.profiles.count == batch->profiles.count);
    return NULL;
}

static struct error *through_pprof(const struct batch *batch)
{
    struct text data;
    struct batch again;
    struct error *err;
    if ((err = pprof_encode(batch->arena, batch, &data)) ||
        (err = batch_init(&again, batch->arena)) ||
        (err = pprof_decode(&again, data, GIB, &(struct origin){0})))
        return err;
    assert(!again.profiles.count == !batch->profiles.count);
    return NULL;
}

struct error *fuzz_check_batch(const struct batch *batch)
{
    check_dictionary(batch);
    vector_each (profile, &batch->profiles)
        check_profile(batch, profile);
    assert(!batch->rejected == !batch->rejection);
    struct error *err;
    if ((err = through_protobuf(batch)) || (err = through_json(batch)) ||
        (err = through_pprof(batch)))
        assert(batch->arena->failure);
    return err;
}

struct error *fuzz_builder(struct arena *arena, struct text input,
                           struct error *(*decode)(struct builder *builder, struct text input))
{
    struct origin origin = {.time = 1, .period = input.size % 2 * MILLISECOND};
    struct batch batch;
    struct builder builder;
    struct error *err = batch_init(&batch, arena);
    if (err)
        return err;
    builder_init(&builder, &batch, &origin, FUZZ_LIMIT);
    if ((err = builder_take_error(&builder)) || (err = decode(&builder, input)))
        return err;
    return fuzz_check_batch(&batch);
}
