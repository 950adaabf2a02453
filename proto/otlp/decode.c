/* Reads a request down to its profiles: its resources and scopes. */
#include "proto/otlp/otlp.h"

#include "proto/compression/compression.h"
#include "proto/otlp/decoder.h"
#include "proto/protobuf/wire.h"

struct error *otlp_too_old(void)
{
    return error_new(ERROR_INVALID,
                     "1.7 or an older revision of OTLP profiles was sent, and 1.8 is the oldest "
                     "that can be read; upgrade the sender (Collector 0.136, eBPF profiler "
                     "v0.0.202539, async-profiler 4.3, or later)");
}

struct error *otlp_check_version(struct text value, size_t count)
{
    if (!count || (count == 1 && text_is(value, "1")))
        return NULL;
    value = text_truncate(value, 40);
    if (count > 1)
        return error_new(ERROR_INVALID,
                         "%.*s is one of %zu values of " OTLP_VERSION_HEADER
                         "; send it once, or upgrade the sender",
                         TEXT_ARGS(value), count);
    value = value.size ? value : TEXT("an empty value");
    return error_new(ERROR_INVALID,
                     "%.*s is an unknown " OTLP_VERSION_HEADER
                     ": only 1 can be read; upgrade profstore",
                     TEXT_ARGS(value));
}

/* The attributes of a resource or a scope join the tables, after the entries that were sent. */
static struct error *read_attributes(struct decoder *decoder, Otlp__KeyValue **sent, size_t count,
                                     struct indices *attributes)
{
    struct arena *arena = decoder->arena;
    struct batch *batch = decoder->batch;
    uint32_t *indices = arena_array(arena, count, sizeof(*indices)), no_unit;
    if (!indices || !batch_intern(batch, TEXT(""), &no_unit) ||
        !vector_reserve(arena, &batch->strings, count) ||
        !vector_reserve(arena, &batch->attributes, count))
        return arena_error(arena);
    decoder->values.strings = batch->strings.items;
    *attributes = (struct indices){indices, count};

    for (size_t i = 0; i < count; i++) {
        struct value_member member;
        struct error *err = value_member_from_message(&decoder->values, sent[i], &member);
        if (err)
            return err;
        indices[i] = (uint32_t)batch->attributes.count;
        batch->attributes.items[batch->attributes.count++] =
            (struct attribute){(uint32_t)batch->strings.count, no_unit, member.value};
        batch->strings.items[batch->strings.count++] = member.key;
    }
    return NULL;
}

static struct error *read_scope(struct decoder *decoder, struct text data)
{
    static const Otlp__InstrumentationScope none = OTLP__INSTRUMENTATION_SCOPE__INIT;
    struct batch *batch = decoder->batch;
    Otlp__ScopeProfiles *group;
    struct error *err = unpacker_read_head(&decoder->unpacker, &otlp__scope_profiles__descriptor,
                                           data, 1 << FIELD_PROFILES, NULL, &group);
    if (err)
        return err;

    const Otlp__InstrumentationScope *sent = group->scope ? group->scope : &none;
    bool failed = false;
    struct scope scope = {
        .name = decoder_keep_bytes(decoder, sent->name, &failed),
        .version = decoder_keep_bytes(decoder, sent->version, &failed),
        .schema_url = decoder_keep_bytes(decoder, group->schema_url, &failed),
        .dropped_attributes = sent->dropped_attributes_count,
    };
    struct sent_profile profile = {.resource = (uint32_t)batch->resources.count - 1,
                                   .scope = (uint32_t)batch->scopes.count};
    if ((err = read_attributes(decoder, sent->attributes, sent->n_attributes, &scope.attributes)) ||
        (err = decoder_blame_references(decoder, TABLE_SCOPE, profile.scope)))
        return err;
    if (failed || !vector_push(decoder->arena, &batch->scopes, scope))
        return arena_error(decoder->arena);

    for (struct wire wire = {.rest = data}; wire_next_of(&wire, FIELD_PROFILES, &profile.data);) {
        survey_profile(&decoder->survey, profile.data);
        if (decoder->survey.too_old)
            return otlp_too_old();
        if (!vector_push(decoder->arena, &decoder->sent, profile))
            return arena_error(decoder->arena);
    }
    return NULL;
}

static struct error *read_resource(struct decoder *decoder, struct text data)
{
    static const Otlp__Resource none = OTLP__RESOURCE__INIT;
    struct batch *batch = decoder->batch;
    Otlp__ResourceProfiles *group;
    struct error *err = unpacker_read_head(&decoder->unpacker, &otlp__resource_profiles__descriptor,
                                           data, 1 << FIELD_SCOPE_PROFILES, NULL, &group);
    if (err)
        return err;

    const Otlp__Resource *sent = group->resource ? group->resource : &none;
    bool failed = false;
    struct resource resource = {
        .schema_url = decoder_keep_bytes(decoder, group->schema_url, &failed),
        .dropped_attributes = sent->dropped_attributes_count,
    };
    Otlp__Resource entities = none;
    entities.entity_refs = sent->entity_refs;
    entities.n_entity_refs = sent->n_entity_refs;
    if ((sent->n_entity_refs &&
         (err = message_pack(decoder->arena, &entities.base, &resource.entity_refs))) ||
        (err = read_attributes(decoder, sent->attributes, sent->n_attributes,
                               &resource.attributes)) ||
        (err = decoder_blame_references(decoder, TABLE_RESOURCE, (uint32_t)batch->resources.count)))
        return err;
    if (failed || !vector_push(decoder->arena, &batch->resources, resource))
        return arena_error(decoder->arena);

    struct wire wire = {.rest = data};
    for (struct text scope; !err && wire_next_of(&wire, FIELD_SCOPE_PROFILES, &scope);)
        err = read_scope(decoder, scope);
    return err;
}

static struct error *read_request(struct decoder *decoder, struct text request)
{
    struct batch *batch = decoder->batch;
    void *head;
    struct error *err = unpacker_read_head(
        &decoder->unpacker, &otlp__export_profiles_service_request__descriptor, request,
        1 << FIELD_RESOURCE_PROFILES | 1 << FIELD_DICTIONARY, NULL, &head);
    if (err || (err = decoder_start_dictionary(decoder, request)))
        return err;

    /* The profiles come first, since they show when a dictionary is too old to make sense. */
    struct wire wire = {.rest = request};
    for (struct text resource; wire_next_of(&wire, FIELD_RESOURCE_PROFILES, &resource);)
        if ((err = read_resource(decoder, resource)))
            return err;
    if (!vector_extend(decoder->arena, &batch->resources, 1) ||
        !vector_extend(decoder->arena, &batch->scopes, 1))
        return arena_error(decoder->arena);

    if ((err = decoder_finish_dictionary(decoder, request)) ||
        (err = decoder_read_profiles(decoder)))
        return err;
    checker_warn(&decoder->checker);
    return NULL;
}

struct error *otlp_decode_protobuf(struct arena *arena, struct text request, size_t limit,
                                   unsigned revisions, struct batch *batch)
{
    *batch = (struct batch){.arena = arena};
    struct decoder decoder = {
        .arena = arena,
        .batch = batch,
        .unpacker = {.arena = arena},
        .values = {.arena = arena, .size = request.size, .limit = limit},
        .checker = {.batch = batch},
        .survey = {.revisions = revisions},
    };
    struct error *err = read_request(&decoder, request);
    unpacker_deinit(&decoder.unpacker);
    return err;
}

struct error *otlp_decode(struct arena *arena, enum otlp_encoding encoding, struct text request,
                          size_t limit, struct batch *batch)
{
    if (request.size > limit)
        return request_too_large(limit, "");
    if (encoding == OTLP_JSON)
        return otlp_decode_json(arena, request, limit, batch);
    return otlp_decode_protobuf(arena, request, limit,
                                1 << REVISION_1_10 | 1 << REVISION_1_9 | 1 << REVISION_1_8, batch);
}
