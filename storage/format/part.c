#include "storage/format/part.h"

#include "storage/format/layout.h"

static void read_samples(const struct part *part, size_t offset, unsigned width, void *numbers)
{
    packed_read_column(part->data, offset, width, layout_sample_size(layout_of(part->layout)),
                       part->samples, numbers);
}

/* The field that ends `back` bytes before the end of each extra record. */
static void read_extras(const struct part *part, size_t back, unsigned width, void *numbers)
{
    struct layout layout = layout_of(part->layout);
    size_t stride = layout_extra_size(layout);
    size_t offset = part->samples * layout_sample_size(layout) + stride - back - width;
    packed_read_column(part->data, offset, width, stride, part->observations - part->samples,
                       (int64_t *)numbers + part->samples);
}

static void read_observations(const struct part *part, size_t back, unsigned width,
                              int64_t *numbers)
{
    read_samples(part, layout_sample_size(layout_of(part->layout)) - back - width, width, numbers);
    read_extras(part, back, width, numbers);
}

/* Unsigned, so that a damaged row cannot overflow. */
static void scale_and_shift(int64_t *numbers, size_t count, int64_t scale, int64_t shift)
{
    for (size_t i = 0; i < count; i++)
        numbers[i] = (int64_t)((uint64_t)numbers[i] * (uint64_t)scale + (uint64_t)shift);
}

void part_stacks(const struct part *part, uint64_t stacks[PART_MAX_SAMPLES])
{
    read_samples(part, 0, layout_of(part->layout).stack, stacks);
}

void part_attribute_sets(const struct part *part, uint64_t sets[PART_MAX_SAMPLES])
{
    struct layout layout = layout_of(part->layout);
    read_samples(part, layout.stack, layout.set, sets);
}

void part_links(const struct part *part, uint64_t links[PART_MAX_SAMPLES])
{
    struct layout layout = layout_of(part->layout);
    read_samples(part, layout.stack + layout.set, layout.link, links);
    for (size_t i = 0; i < part->samples; i++)
        links[i] = MIN(links[i], PART_MAX_SAMPLES);
}

void part_sums(const struct part *part, int64_t sums[PART_MAX_SAMPLES])
{
    struct layout layout = layout_of(part->layout);
    read_samples(part, layout.stack + layout.set + layout.link, layout.sum, sums);
    scale_and_shift(sums, part->samples, part->scale, layout.sum ? 0 : part->scale);
}

void part_owners(const struct part *part, uint64_t samples[PART_MAX_OBSERVATIONS])
{
    struct layout layout = layout_of(part->layout);
    read_extras(part, layout.value + layout.time, OWNER_WIDTH, samples);
    for (size_t i = 0; i < part->observations; i++)
        samples[i] = i < part->samples ? i : MIN(samples[i], part->samples - 1);
}

void part_values(const struct part *part, int64_t values[PART_MAX_OBSERVATIONS])
{
    struct layout layout = layout_of(part->layout);
    if (layout.has_values && !layout.value && part->observations == part->samples) {
        part_sums(part, values);
        return;
    }
    read_observations(part, layout.time, layout.value, values);
    scale_and_shift(values, part->observations, part->scale, !layout.has_values);
}

void part_times(const struct part *part, int64_t times[PART_MAX_OBSERVATIONS])
{
    read_observations(part, 0, layout_of(part->layout).time, times);
    scale_and_shift(times, part->observations, 1, part->window->time);
}
