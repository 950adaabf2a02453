#include "storage/format/layout.h"

struct range {
    int64_t least, most;
};

static struct range widen(struct range range, const int64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        range.least = MIN(range.least, numbers[i]);
        range.most = MAX(range.most, numbers[i]);
    }
    return range;
}

static struct range range_of(const int64_t *numbers, size_t count)
{
    return widen((struct range){INT64_MAX, INT64_MIN}, numbers, count);
}

static unsigned width_of(struct range range)
{
    return packed_width(range.least, range.most);
}

static unsigned width_unless_zero(const int64_t *numbers, size_t count)
{
    struct range range = range_of(numbers, count);
    return range.most > 0 ? width_of(range) : 0;
}

static uint64_t common_factor(uint64_t factor, const int64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count && factor != 1; i++) {
        uint64_t number = numbers[i] < 0 ? -(uint64_t)numbers[i] : (uint64_t)numbers[i];
        while (factor) {
            uint64_t rest = number % factor;
            number = factor;
            factor = rest;
        }
        factor = number;
    }
    return factor;
}

static void divide(int64_t *numbers, size_t count, int64_t divisor)
{
    for (size_t i = 0; i < count && divisor != 1; i++)
        numbers[i] /= divisor;
}

/* Chooses the fields for sums and values, and returns the scale. */
static int64_t scale_values(struct unpacked_part *part, struct layout *layout)
{
    size_t samples = part->samples;
    bool needs_values =
        part->has_values &&
        (part->extras || memcmp(part->values, part->sums, samples * sizeof(int64_t)) != 0);
    struct range sums = range_of(part->sums, samples);
    if (!needs_values && sums.least == sums.most)
        return sums.least;

    size_t values = needs_values ? samples : 0, extra_values = needs_values ? part->extras : 0;
    uint64_t factor = common_factor(0, part->sums, samples);
    factor = common_factor(factor, part->values, values);
    factor = common_factor(factor, part->extra_values, extra_values);
    int64_t scale = factor && factor <= INT64_MAX ? (int64_t)factor : 1;
    divide(part->sums, samples, scale);
    divide(part->values, values, scale);
    divide(part->extra_values, extra_values, scale);

    layout->sum = packed_width(sums.least / scale, sums.most / scale);
    layout->has_negatives = sums.least < 0;
    if (needs_values)
        layout->value =
            width_of(widen(range_of(part->values, values), part->extra_values, extra_values));
    return scale;
}

/* Returns where the next field begins. */
static char *write_column(char *field, unsigned width, size_t stride, const int64_t *numbers,
                          size_t count)
{
    for (size_t i = 0; i < count && width; i++)
        packed_write(field + i * stride, width, numbers[i]);
    return field + width;
}

void part_pack(struct unpacked_part *unpacked, char room[PART_MAX_SIZE], struct part *part)
{
    size_t samples = unpacked->samples, extras = unpacked->extras;
    struct layout layout = {
        .stack = width_unless_zero(unpacked->stacks, samples),
        .set = width_unless_zero(unpacked->sets, samples),
        .link = width_unless_zero(unpacked->links, samples),
        .has_values = unpacked->has_values,
    };
    part->scale = samples ? scale_values(unpacked, &layout) : 0;
    if (unpacked->has_times)
        layout.time =
            width_of(widen(range_of(unpacked->times, samples), unpacked->extra_times, extras));

    size_t stride = layout_sample_size(layout), extra_stride = layout_extra_size(layout);
    char *field = write_column(room, layout.stack, stride, unpacked->stacks, samples);
    field = write_column(field, layout.set, stride, unpacked->sets, samples);
    field = write_column(field, layout.link, stride, unpacked->links, samples);
    field = write_column(field, layout.sum, stride, unpacked->sums, samples);
    field = write_column(field, layout.value, stride, unpacked->values, samples);
    write_column(field, layout.time, stride, unpacked->times, samples);

    field = room + samples * stride;
    field = write_column(field, OWNER_WIDTH, extra_stride, unpacked->extra_owners, extras);
    field = write_column(field, layout.value, extra_stride, unpacked->extra_values, extras);
    write_column(field, layout.time, extra_stride, unpacked->extra_times, extras);

    part->layout = layout_id(layout);
    part->data = (struct text){room, samples * stride + extras * extra_stride};
}
