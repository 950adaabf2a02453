#include "proto/folded/folded.h"

#include "base/unicode.h"
#include "base/units.h"
#include "proto/compression/compression.h"

#include <ctype.h>

struct reader {
    struct batch *batch;
    struct map locations; /* by name */
    u32_vector frames;
    VECTOR(struct sample) samples;
    bool counted;
    size_t lines, with_two_counts;
    size_t cost, limit;
};

static struct text cut_last_word(struct text *line)
{
    size_t start = line->size;
    while (start && !isblank((unsigned char)line->data[start - 1]))
        start--;
    struct text word = {line->data + start, line->size - start};
    *line = text_trim((struct text){line->data, start});
    return word;
}

static bool is_digits(struct text word)
{
    for (size_t i = 0; i < word.size; i++)
        if (!isdigit((unsigned char)word.data[i]))
            return false;
    return word.size;
}

static struct error *read_count(struct text word, int64_t *count)
{
    /* 5.0 is 5, but 5.000 might be five thousand. */
    struct text decimals = word, whole = text_cut(&decimals, '.');
    bool is_whole = text_is(decimals, "0") || text_is(decimals, "00");
    struct error *err = parse_integer(is_whole ? whole : word, count);
    if (!err)
        return NULL;
    error_destroy(err);
    word = text_truncate(word, 40);
    return error_new(ERROR_INVALID,
                     "it ends in \"%.*s\", not in a whole 64-bit number as \"main;work 1234\" does",
                     TEXT_ARGS(word));
}

static bool add_frame(struct reader *reader, struct text name)
{
    struct batch *batch = reader->batch;
    uint32_t *slot = map_slot(batch->arena, &reader->locations, hash_text(name));
    if (!slot)
        return false;
    if (*slot == MAP_ABSENT) {
        struct function function = {0};
        struct line line = {.function = (uint32_t)batch->functions.count};
        struct location location = {.lines = {arena_copy(batch->arena, &line, sizeof(line)), 1}};
        *slot = (uint32_t)batch->locations.count;
        if (!location.lines.items || !batch_intern(batch, name, &function.name) ||
            !vector_push(batch->arena, &batch->functions, function) ||
            !vector_push(batch->arena, &batch->locations, location))
            return false;
    }
    return vector_push(batch->arena, &reader->frames, *slot);
}

static bool add_sample(struct reader *reader, struct text frames, int64_t count)
{
    struct batch *batch = reader->batch;
    reader->frames.count = 0;
    while (frames.size) {
        struct text name = text_trim(text_cut(&frames, ';'));
        if (name.size && !add_frame(reader, name))
            return false;
    }
    size_t depth = reader->frames.count;
    uint32_t *locations = arena_alloc(batch->arena, depth * sizeof(*locations));
    for (size_t i = 0; locations && i < depth; i++)
        locations[i] = reader->frames.items[depth - 1 - i];
    struct sample sample = {
        .stack = (uint32_t)batch->stacks.count,
        .observations = 1,
        .values = arena_copy(batch->arena, &count, sizeof(count)),
    };
    return locations && sample.values &&
           vector_push(batch->arena, &batch->stacks, (struct stack){{locations, depth}}) &&
           vector_push(batch->arena, &reader->samples, sample);
}

static struct error *read_line(struct reader *reader, struct text line)
{
    if (!line.size || text_is(line, "#") || text_starts_with(line, "# "))
        return NULL;
    int64_t count = 1;
    if (reader->counted) {
        struct error *err = read_count(cut_last_word(&line), &count);
        if (err)
            return err;
        struct text before = line;
        reader->with_two_counts += is_digits(cut_last_word(&before)) && before.size;
    }
    return add_sample(reader, line, count) ? NULL : arena_error(reader->batch->arena);
}

static struct error *read_lines(struct reader *reader, struct text text)
{
    if (!reader->lines)
        text = without_byte_order_mark(text);
    char ending = text.size && memchr(text.data, '\n', text.size) ? '\n' : '\r';
    while (text.size) {
        struct text line = text_cut(&text, ending);
        reader->lines++;
        reader->cost += FOLDED_LINE_COST + line.size / FOLDED_REDUNDANCY;
        if (reader->cost > reader->limit)
            return request_too_large(reader->limit, "");
        struct error *err = read_line(reader, text_trim(line));
        if (err)
            return error_wrap(err, "line %zu", reader->lines);
    }
    return NULL;
}

static struct error *add_profile(struct reader *reader, const struct origin *origin)
{
    struct batch *batch = reader->batch;
    map_clear(batch->arena, &reader->locations);
    if (reader->samples.count > 1 && reader->with_two_counts == reader->samples.count)
        return error_new(ERROR_INVALID,
                         "every line ends in two numbers, as in a differential flame graph; "
                         "import each side as folded stacks of its own");

    struct profile profile = {.resource = (uint32_t)batch->resources.count,
                              .samples = {reader->samples.items, reader->samples.count}};
    if (!vector_push(batch->arena, &batch->resources, (struct resource){0}) ||
        !vector_push(batch->arena, &batch->profiles, profile))
        return arena_error(batch->arena);
    batch->revision = REVISION_FOLDED;
    struct origin typed = *origin;
    typed.sample_type = typed.sample_type.size ? typed.sample_type : TEXT("samples");
    return origin_apply(&typed, batch, batch->profiles.count - 1);
}

struct error *folded_decode(struct batch *batch, struct text text, bool counted,
                            const struct origin *origin)
{
    struct reader reader = {.batch = batch, .counted = counted, .limit = SIZE_MAX};
    struct error *err = read_lines(&reader, text);
    return err ? err : add_profile(&reader, origin);
}

struct error *folded_read(struct batch *batch,
                          struct error *(*next)(void *context, struct text *lines), void *context,
                          size_t limit, const struct origin *origin)
{
    struct reader reader = {.batch = batch, .counted = true, .limit = limit};
    struct text lines;
    struct error *err;
    while (!(err = next(context, &lines)) && lines.size)
        if ((err = read_lines(&reader, lines)))
            return err;
    return err ? err : add_profile(&reader, origin);
}
