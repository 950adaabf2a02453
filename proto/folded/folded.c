#include "proto/folded/folded.h"

#include "base/units.h"
#include "proto/builder/builder.h"
#include "proto/builder/weights.h"
#include "proto/compression/compression.h"

#include <ctype.h>
#include <math.h>

/* A count that is no whole number. */
struct fraction {
    size_t sample;
    double count;
};

struct reader {
    struct batch *batch;
    struct map locations; /* by name */
    u32_vector frames;
    VECTOR(struct sample) samples;
    bool counted;
    struct lines lines;
    size_t with_two_counts;
    VECTOR(struct fraction) fractions;
    int decimals;                  /* the most that a fraction has */
    size_t grouped, round_grouped; /* counts such as 1.234, and such as 5.000 */
    size_t first_grouped;          /* the line of the first */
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

/* Whether the word is meant as a number, if perhaps not as one that can be read. */
static bool is_numeric(struct text word)
{
    bool has_digit = false;
    for (size_t i = 0; i < word.size; i++) {
        has_digit |= isdigit((unsigned char)word.data[i]);
        if (!isdigit((unsigned char)word.data[i]) && !strchr("+-.,'_eE", word.data[i]))
            return false;
    }
    return has_digit;
}

static int decimals_of(double number)
{
    int decimals = 0;
    while (decimals < WEIGHTS_MAX_DECIMALS && fabs(number - round(number)) > 1e-9 * fabs(number)) {
        number *= 10;
        decimals++;
    }
    return decimals;
}

static struct error *read_count(struct reader *reader, struct text word, int64_t *count)
{
    struct text decimals = word, whole = text_cut(&decimals, '.');
    if (is_digits(whole) && whole.size <= 3 && whole.data[0] != '0' && decimals.size == 3 &&
        is_digits(decimals)) {
        reader->first_grouped = reader->grouped++ ? reader->first_grouped : reader->lines.number;
        reader->round_grouped += text_is(decimals, "000");
    }
    while (text_ends_with(decimals, "0"))
        decimals.size--;
    struct error *err = parse_integer(decimals.size ? word : whole, count);
    if (!err)
        return NULL;
    error_destroy(err);

    struct fraction fraction = {.sample = reader->samples.count};
    if ((err = parse_number(word, &fraction.count)) || fabs(fraction.count) >= 0x1p63) {
        error_destroy(err);
        return error_new(
            ERROR_INVALID,
            "it ends in \"%.*s\", not in a plain 64-bit number as \"main;work 1234\" does",
            TEXT_ARGS(text_truncate(word, 40)));
    }
    *count = llround(fraction.count);
    reader->decimals = MAX(reader->decimals, decimals_of(fraction.count));
    struct arena *arena = reader->batch->arena;
    return vector_push(arena, &reader->fractions, fraction) ? NULL : arena_error(arena);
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
        struct text whole = line, word = cut_last_word(&line);
        if (!is_numeric(word)) {
            if (!text_starts_with(whole, "#"))
                lines_skip(&reader->lines, whole);
            return NULL;
        }
        struct error *err = read_count(reader, word, &count);
        if (err)
            return err;
        struct text before = line;
        reader->with_two_counts += is_digits(cut_last_word(&before)) && before.size;
    }
    return add_sample(reader, line, count) ? NULL : arena_error(reader->batch->arena);
}

static struct error *read_lines(struct reader *reader)
{
    struct error *err;
    for (struct text line; !(err = lines_next(&reader->lines, &line)) && line.data;) {
        reader->cost += FOLDED_LINE_COST + line.size / FOLDED_REDUNDANCY;
        if (reader->cost > reader->limit)
            return request_too_large(reader->limit, "");
        if ((err = read_line(reader, text_trim(line))))
            return error_wrap(err, "line %zu", reader->lines.number);
    }
    return err ? err
               : lines_report(&reader->lines, reader->batch, reader->samples.count,
                              "a stack and a count, as \"main;work 12\" is");
}

/* Points that part thousands have three digits after them, and smaller counts have none. */
static bool may_part_thousands(const struct reader *reader)
{
    size_t with_fraction = reader->grouped - reader->round_grouped;
    return reader->grouped && with_fraction == reader->fractions.count &&
           (reader->grouped < reader->samples.count || !with_fraction);
}

static void scale_counts(struct reader *reader, struct origin *origin)
{
    int64_t scale = weights_scale(reader->batch, origin, reader->decimals);
    vector_each (sample, &reader->samples)
        *(int64_t *)sample->values = saturating_multiply(*sample->values, scale);
    vector_each (fraction, &reader->fractions)
        *(int64_t *)reader->samples.items[fraction->sample].values =
            builder_round(fraction->count * (double)scale);
}

static struct error *add_profile(struct reader *reader, const struct origin *origin)
{
    struct batch *batch = reader->batch;
    map_clear(batch->arena, &reader->locations);
    if (reader->samples.count > 1 && reader->with_two_counts == reader->samples.count)
        return error_new(ERROR_INVALID,
                         "every line ends in two numbers, as in a differential flame graph; "
                         "import each side as folded stacks of its own");
    if (may_part_thousands(reader))
        return error_new(ERROR_INVALID,
                         "line %zu: the point in its count may part thousands or decimals; write "
                         "1500 or 1.5, not 1.500",
                         reader->first_grouped);

    struct profile profile = {.resource = (uint32_t)batch->resources.count,
                              .samples = {reader->samples.items, reader->samples.count}};
    if (!vector_push(batch->arena, &batch->resources, (struct resource){0}) ||
        !vector_push(batch->arena, &batch->profiles, profile))
        return arena_error(batch->arena);
    batch->revision = REVISION_FOLDED;
    struct origin typed = *origin;
    typed.sample_type = typed.sample_type.size ? typed.sample_type : TEXT("samples");
    if (reader->decimals)
        scale_counts(reader, &typed);
    return origin_apply(&typed, batch, batch->profiles.count - 1);
}

struct error *folded_decode(struct batch *batch, struct text text, bool counted,
                            const struct origin *origin)
{
    struct reader reader = {
        .batch = batch, .counted = counted, .lines = lines_of_text(text), .limit = SIZE_MAX};
    struct error *err = read_lines(&reader);
    return err ? err : add_profile(&reader, origin);
}

struct error *folded_read(struct batch *batch, struct lines lines, size_t limit,
                          const struct origin *origin)
{
    struct reader reader = {.batch = batch, .counted = true, .lines = lines, .limit = limit};
    struct error *err = read_lines(&reader);
    return err ? err : add_profile(&reader, origin);
}
