/* The bytes of a part: a record for each sample, then one for each further observation.
 *
 *     sample:  stack | attribute set | link | sum | value | time
 *     extra:                            owner (2) | value | time
 *
 * Fields are packed decimal, as wide as the part needs. Sums and values are divided by the part's
 * `scale`, and times are offsets from its window's. A field of width 0 is left out: the set and the
 * link are then 0, the sum is `scale`, and the value is the sum, or 1 if the samples have none. */
#pragma once

#include "storage/format/packed.h"
#include "storage/format/part.h"

#define OWNER_WIDTH 2

/* The widths of the fields. */
struct layout {
    unsigned stack, set, link, sum, value, time;
    bool has_values, has_negatives;
};

/* What is usually 0 comes last, since SQLite stores small numbers in fewer bytes. */
static inline uint32_t layout_id(struct layout layout)
{
    return layout.stack | layout.set << 3 | layout.time << 6 | layout.sum << 10 |
           layout.has_values << 14 | layout.link << 15 | layout.value << 17 |
           layout.has_negatives << 21;
}

static inline struct layout layout_of(uint32_t id)
{
    return (struct layout){.stack = id & 7,
                           .set = id >> 3 & 7,
                           .time = id >> 6 & 15,
                           .sum = id >> 10 & 15,
                           .has_values = id >> 14 & 1,
                           .link = id >> 15 & 3,
                           .value = id >> 17 & 15,
                           .has_negatives = id >> 21 & 1};
}

static inline size_t layout_sample_size(struct layout layout)
{
    return layout.stack + layout.set + layout.link + layout.sum + layout.value + layout.time;
}

static inline size_t layout_extra_size(struct layout layout)
{
    return OWNER_WIDTH + layout.value + layout.time;
}

/* A part before it is packed. The arrays are those of part_stacks and the rest, but further
 * observations are apart from first ones, and times are offsets. */
struct unpacked_part {
    size_t samples, extras;
    bool has_values, has_times;
    int64_t stacks[PART_MAX_SAMPLES], sets[PART_MAX_SAMPLES], links[PART_MAX_SAMPLES];
    int64_t sums[PART_MAX_SAMPLES], values[PART_MAX_SAMPLES], times[PART_MAX_SAMPLES];
    int64_t extra_owners[PART_MAX_OBSERVATIONS], extra_values[PART_MAX_OBSERVATIONS];
    int64_t extra_times[PART_MAX_OBSERVATIONS];
};

#define PART_MAX_SIZE (PART_MAX_OBSERVATIONS * 6 * PACKED_MAX_WIDTH)

/* Sets the `layout`, `scale` and `data` of `part`. Leaves the sums and values divided by the scale.
 */
void part_pack(struct unpacked_part *unpacked, char room[PART_MAX_SIZE], struct part *part);
