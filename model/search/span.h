/* The time that profiles cover. */
#pragma once

#include "base/vector.h"

/* Profiles of one series whose times [time, time + duration) touch or overlap. */
struct source_span {
    uint64_t series;
    bool redundant;
    bool timestamps; /* some of their events have one */
    uint64_t profiles;
    int64_t start, end;
    int64_t duration;         /* the sum of theirs */
    int64_t earliest, latest; /* bounds on their events, both inclusive */
};

typedef VECTOR(struct source_span) span_vector;

/* Profiles without timestamps count where they begin, and those of a span are taken to be evenly
 * spaced. So one does not take in profiles of a very different length. */
static inline bool span_is_like(const struct source_span *span, const struct source_span *other)
{
    if (span->timestamps || other->timestamps || !span->profiles || !other->profiles)
        return true;
    int64_t ours = span->duration / (int64_t)span->profiles;
    int64_t theirs = other->duration / (int64_t)other->profiles;
    return MIN(ours, theirs) >= MAX(ours, theirs) / 2;
}

/* Adds `other` to `span`, unless there is a gap between them, or they are unlike. */
static inline bool span_join(struct source_span *span, const struct source_span *other)
{
    if (other->start > span->end || other->end < span->start || !span_is_like(span, other))
        return false;
    span->timestamps |= other->timestamps;
    span->profiles += other->profiles;
    span->start = MIN(span->start, other->start);
    span->end = MAX(span->end, other->end);
    span->duration = saturating_add(span->duration, other->duration);
    span->earliest = MIN(span->earliest, other->earliest);
    span->latest = MAX(span->latest, other->latest);
    return true;
}
