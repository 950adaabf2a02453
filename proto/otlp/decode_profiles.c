/* Reads a request's profiles, and decides their revision.
 *
 * No sender states the revision, and 1.9 often parses cleanly as 1.10, with values taken for
 * attribute indices. Wire types usually settle it. If they do not, each revision that they allow is
 * tried, newest first, until one reading has no flaw; failing that, the best one counts. */
#include "proto/otlp/decoder.h"
#include "proto/protobuf/wire.h"

#define OLD_SAMPLES (1U << REVISION_1_9 | 1U << REVISION_1_8)
#define NEW_SAMPLES (1U << REVISION_1_10)
#define OLD_PROFILES (1U << REVISION_1_8)
#define TAG(number, type) ((number) << 3 | (type))

static void survey_sample(struct survey *survey, struct text sample)
{
    bool second_is_packed = false, fourth_is_single = false;
    struct wire wire = {.rest = sample};
    for (struct wire_field field; wire_next(&wire, &field);) {
        uint32_t tag = TAG(field.number, field.type);
        if (tag == TAG(3, WIRE_BYTES))
            survey->revisions &= OLD_SAMPLES;
        else if (tag == TAG(4, WIRE_BYTES))
            survey->revisions &= NEW_SAMPLES;
        second_is_packed |= tag == TAG(2, WIRE_BYTES);
        fourth_is_single |= tag == TAG(4, WIRE_VARINT);
    }
    survey->mixed_packing |= second_is_packed && fourth_is_single;
}

void survey_profile(struct survey *survey, struct text profile)
{
    struct wire wire = {.rest = profile};
    for (struct wire_field field; wire_next(&wire, &field);) {
        switch (TAG(field.number, field.type)) {
        case TAG(FIELD_SAMPLES, WIRE_BYTES):
            if (field.value.size && survey->revisions & OLD_SAMPLES &&
                survey->revisions & NEW_SAMPLES)
                survey_sample(survey, field.value);
            break;
        case TAG(2, WIRE_FIXED64): /* 1.4: the start time */
        case TAG(3, WIRE_BYTES):   /* 1.7: location indices; 1.5: mappings */
        case TAG(4, WIRE_BYTES):   /* 1.5: locations */
        case TAG(5, WIRE_VARINT):  /* 1.7: the duration */
        case TAG(6, WIRE_BYTES):   /* 1.7: the period type; 1.5: functions */
            survey->too_old = true;
            return;
        case TAG(7, WIRE_VARINT): /* a comment */
        case TAG(8, WIRE_BYTES):  /* the id */
        case TAG(9, WIRE_VARINT): /* the count of dropped attributes */
            survey->revisions &= OLD_PROFILES;
            break;
        case TAG(8, WIRE_VARINT):  /* the count of dropped attributes */
        case TAG(9, WIRE_BYTES):   /* the payload's format */
        case TAG(11, WIRE_VARINT): /* an attribute */
            survey->revisions &= ~OLD_PROFILES;
            break;
        case TAG(7, WIRE_BYTES):
            survey->odd_id |= field.value.size && field.value.size != 16;
            break;
        default:
            survey->extra_field |= field.number == 12;
        }
    }
}

/* The profiles as one revision has them. */
struct reading {
    enum revision revision;
    __typeof__(((struct batch *)NULL)->profiles) profiles;
    const char *rejection;
    /* Its flaws, the gravest first. */
    size_t bad_samples, rejected;
    bool is_doubtful;
};

static struct error *unpack_sample(struct decoder *decoder, enum revision revision,
                                   struct text data, Otlp__Sample **sample, Otlp__Sample *room)
{
    if (revision == REVISION_1_10)
        return unpacker_read(&decoder->unpacker, &otlp__sample__descriptor, data, sample);
    Otlp__SampleV19 *old;
    struct error *err =
        unpacker_read(&decoder->unpacker, &otlp__sample_v19__descriptor, data, &old);
    if (err)
        return err;
    *room = (Otlp__Sample){
        .stack_index = old->stack_index,
        .n_attribute_indices = old->n_attribute_indices,
        .attribute_indices = old->attribute_indices,
        .link_index = old->link_index,
        .n_values = old->n_values,
        .values = old->values,
        .n_timestamps_unix_nano = old->n_timestamps_unix_nano,
        .timestamps_unix_nano = old->timestamps_unix_nano,
    };
    *sample = room;
    return NULL;
}

/* One profile on its way into a reading. */
struct attempt {
    struct decoder *decoder;
    struct reading *reading;
    struct profile profile;
    bool refused, failed;
};

/* Whether the attempt's refusal is the first of the reading, and so is to be put into words. */
static bool refuse(struct attempt *attempt)
{
    if (attempt->refused)
        return false;
    attempt->refused = true;
    return !attempt->reading->rejected++;
}

static void explain(struct attempt *attempt, const char *cause)
{
    struct reading *reading = attempt->reading;
    if (cause)
        reading->rejection = arena_printf(attempt->decoder->arena, "profile %zu: %s",
                                          reading->profiles.count, cause);
    attempt->failed |= !reading->rejection;
}

static void read_sample(struct attempt *attempt, const Otlp__Sample *sent, uint32_t position,
                        struct sample *sample)
{
    struct decoder *decoder = attempt->decoder;
    size_t values = sent->n_values, times = sent->n_timestamps_unix_nano;
    *sample = (struct sample){
        .stack = (uint32_t)sent->stack_index,
        .link = (uint32_t)sent->link_index,
        .attributes = decoder_keep_indices(decoder, sent->attribute_indices,
                                           sent->n_attribute_indices, &attempt->failed),
        .observations = MAX(values, times),
        .values = decoder_keep(decoder, sent->values, values * sizeof(int64_t), &attempt->failed),
        .timestamps = decoder_keep(decoder, sent->timestamps_unix_nano, times * sizeof(uint64_t),
                                   &attempt->failed),
    };
    if (attempt->failed)
        return;
    /* A sample often has one value twice, but not one attribute: a repeat suggests a misreading. */
    for (size_t i = 1; i < sent->n_attribute_indices; i++)
        attempt->reading->is_doubtful |=
            sent->attribute_indices[i] == sent->attribute_indices[i - 1];

    bool is_whole = (values || times) && (!values || !times || values == times);
    if (is_whole && checker_check_sample(&decoder->checker, position, sample))
        return;
    attempt->reading->bad_samples++;
    if (!refuse(attempt))
        return;
    if (is_whole)
        explain(attempt, checker_explain(&decoder->checker));
    else if (values)
        explain(attempt, arena_printf(decoder->arena,
                                      "samples[%u] has %zu values but %zu timestamps_unix_nano",
                                      position, values, times));
    else
        explain(attempt,
                arena_printf(decoder->arena,
                             "samples[%u] has neither values nor timestamps_unix_nano", position));
}

static struct error *read_samples(struct attempt *attempt, struct text data, size_t count)
{
    struct decoder *decoder = attempt->decoder;
    struct sample *samples = arena_alloc(decoder->arena, count * sizeof(*samples));
    if (!samples)
        return error_wrap(arena_error(decoder->arena), "a profile of %zu samples", count);
    attempt->profile.samples.items = samples;
    attempt->profile.samples.count = count;

    struct wire wire = {.rest = data};
    struct text encoded;
    for (uint32_t i = 0; !attempt->failed && wire_next_of(&wire, FIELD_SAMPLES, &encoded); i++) {
        Otlp__Sample *sent, room;
        struct error *err =
            unpack_sample(decoder, attempt->reading->revision, encoded, &sent, &room);
        if (err)
            return err;
        read_sample(attempt, sent, i, &samples[i]);
    }
    return NULL;
}

static struct value_kind read_value_kind(const Otlp__ValueType *sent)
{
    if (!sent)
        return (struct value_kind){0};
    return (struct value_kind){(uint32_t)sent->type_strindex, (uint32_t)sent->unit_strindex};
}

static void read_header(struct attempt *attempt, const Otlp__Profile *sent)
{
    struct decoder *decoder = attempt->decoder;
    struct profile *profile = &attempt->profile;
    bool *failed = &attempt->failed;
    profile->sample_type = read_value_kind(sent->sample_type);
    profile->period_type = read_value_kind(sent->period_type);
    profile->period = sent->period;
    profile->time = sent->time_unix_nano;
    profile->duration = sent->duration_nano;
    if (!text_is_all_zero(text_of_bytes(sent->profile_id)))
        profile->id = decoder_keep_bytes(decoder, sent->profile_id, failed);
    profile->attributes =
        decoder_keep_indices(decoder, sent->attribute_indices, sent->n_attribute_indices, failed);
    profile->dropped_attributes = sent->dropped_attributes_count;
    profile->payload_format = decoder_keep_bytes(decoder, sent->original_payload_format, failed);
    profile->payload = decoder_keep_bytes(decoder, sent->original_payload, failed);
    if (!*failed && !checker_check_profile(&decoder->checker, profile) && refuse(attempt))
        explain(attempt, checker_explain(&decoder->checker));
}

static struct error *read_comments(struct attempt *attempt, const int32_t *indices, size_t count)
{
    struct decoder *decoder = attempt->decoder;
    struct value_reader *values = &decoder->values;
    struct value_member *comments = arena_array(decoder->arena, count, sizeof(*comments));
    if (!comments)
        return arena_error(decoder->arena);
    values->strings = decoder->batch->strings.items;
    for (size_t i = 0; i < count; i++) {
        struct value *comment = &comments[i].value;
        comment->type = VALUE_STRING;
        struct error *err = value_resolve(values, "comment_strindices", indices[i], &comment->text);
        if (err)
            return err;
    }
    if (values->bad_field) {
        decoder->checker.last =
            (struct fault){TABLE_PROFILE, 0, values->bad_field, TABLE_STRING, values->bad_index, 0};
        values->bad_field = NULL;
        if (refuse(attempt))
            explain(attempt, checker_explain(&decoder->checker));
        return NULL;
    }
    struct value array = {.type = VALUE_ARRAY, .members = {comments, count}};
    attempt->failed |= !batch_append_attribute(decoder->batch, &attempt->profile.attributes,
                                               TEXT(PPROF_COMMENT), array);
    return NULL;
}

static struct error *read_old_header(struct attempt *attempt, const Otlp__ProfileV18 *old)
{
    read_header(attempt, &(Otlp__Profile){
                             .sample_type = old->sample_type,
                             .time_unix_nano = old->time_unix_nano,
                             .duration_nano = old->duration_nano,
                             .period_type = old->period_type,
                             .period = old->period,
                             .profile_id = old->profile_id,
                             .dropped_attributes_count = old->dropped_attributes_count,
                             .original_payload_format = old->original_payload_format,
                             .original_payload = old->original_payload,
                             .n_attribute_indices = old->n_attribute_indices,
                             .attribute_indices = old->attribute_indices,
                         });
    if (attempt->failed || !old->n_comment_strindices)
        return NULL;
    return read_comments(attempt, old->comment_strindices, old->n_comment_strindices);
}

static struct error *read_profile(struct decoder *decoder, struct reading *reading,
                                  const struct sent_profile *sent)
{
    struct attempt attempt = {
        .decoder = decoder,
        .reading = reading,
        .profile = {.resource = sent->resource, .scope = sent->scope},
    };
    bool is_old = reading->revision == REVISION_1_8;
    size_t counts[FIELD_SAMPLES + 1] = {0};
    void *header;
    struct error *err = unpacker_read_head(
        &decoder->unpacker, is_old ? &otlp__profile_v18__descriptor : &otlp__profile__descriptor,
        sent->data, 1 << FIELD_SAMPLES, counts, &header);
    if (err)
        return err;
    if (is_old)
        err = read_old_header(&attempt, header);
    else
        read_header(&attempt, header);
    if (err || (err = read_samples(&attempt, sent->data, counts[FIELD_SAMPLES])))
        return err;
    if (attempt.failed)
        return arena_error(decoder->arena);
    if (!attempt.refused)
        reading->profiles.items[reading->profiles.count++] = attempt.profile;
    return NULL;
}

static struct error *read_all(struct decoder *decoder, struct reading *reading)
{
    if (!vector_reserve(decoder->arena, &reading->profiles, decoder->sent.count))
        return error_wrap(arena_error(decoder->arena), "%zu profiles", decoder->sent.count);
    vector_each (sent, &decoder->sent) {
        struct error *err = read_profile(decoder, reading, sent);
        if (err)
            return err;
    }
    const struct survey *survey = &decoder->survey;
    if (reading->revision == REVISION_1_10)
        reading->is_doubtful |= survey->mixed_packing || survey->extra_field;
    else if (reading->revision == REVISION_1_9)
        reading->is_doubtful |= survey->odd_id || survey->extra_field;
    return NULL;
}

static bool is_better(const struct reading *a, const struct reading *b)
{
    if (a->bad_samples != b->bad_samples)
        return a->bad_samples < b->bad_samples;
    return a->rejected != b->rejected ? a->rejected < b->rejected : a->is_doubtful < b->is_doubtful;
}

struct error *decoder_read_profiles(struct decoder *decoder)
{
    struct reading best = {.bad_samples = SIZE_MAX};
    for (enum revision revision = REVISION_1_10; revision <= REVISION_1_8; revision++) {
        if (!(decoder->survey.revisions >> revision & 1))
            continue;
        struct reading reading = {.revision = revision};
        struct error *err = read_all(decoder, &reading);
        if (err && err->code != ERROR_INVALID)
            return err;
        if (!err && is_better(&reading, &best))
            best = reading;
        error_destroy(err);
        if (!best.bad_samples && !best.rejected && !best.is_doubtful)
            break;
    }
    if (best.bad_samples == SIZE_MAX)
        return error_new(ERROR_INVALID, "cannot decode the profiles in any revision of OTLP from "
                                        "1.8 on: they are corrupt, or mix revisions");
    struct batch *batch = decoder->batch;
    batch->revision = best.revision;
    batch->profiles = best.profiles;
    batch->rejected = best.rejected;
    batch->rejection = best.rejection;
    return NULL;
}
