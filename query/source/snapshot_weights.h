/* The snapshots that a query takes, each with a weight for the time that it stands for. */
#pragma once

#include "base/vector.h"

struct snapshot_weight {
    uint64_t series;
    int64_t time; /* the profile's */
    int64_t weight;
};

/* Sorted by series and time, each pair once. */
typedef VECTOR(struct snapshot_weight) snapshot_weights;

/* How many come before the first with a later series or time. */
static inline size_t snapshot_weights_up_to(const snapshot_weights *weights, uint64_t series,
                                            int64_t time)
{
    size_t low = 0, high = weights->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const struct snapshot_weight *at = &weights->items[middle];
        if (at->series < series || (at->series == series && at->time <= time))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* NULL if the profile is not taken. */
static inline const struct snapshot_weight *snapshot_weights_find(const snapshot_weights *weights,
                                                                  uint64_t series, int64_t time)
{
    size_t count = snapshot_weights_up_to(weights, series, time);
    const struct snapshot_weight *last = count ? &weights->items[count - 1] : NULL;
    return last && last->series == series && last->time == time ? last : NULL;
}
