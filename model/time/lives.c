#include "model/time/lives.h"

/* For a lone snapshot in a service that has no interval. */
#define DEFAULT_INTERVAL MINUTE
/* A longer gap is no interval, but two separate runs or a wrong clock. */
#define LONGEST_INTERVAL (8 * DAY)

struct stream {
    struct snapshot *first, *end;
    int64_t interval; /* 0 while it is unknown */
};

static int compare_snapshots(const void *first, const void *second)
{
    const struct snapshot *a = first, *b = second;
    if (a->stream != b->stream)
        return a->stream < b->stream ? -1 : 1;
    return (a->time > b->time) - (a->time < b->time);
}

/* By service, and then by interval. */
static int compare_streams(const void *first, const void *second)
{
    const struct stream *a = first, *b = second;
    if (a->first->service != b->first->service)
        return a->first->service < b->first->service ? -1 : 1;
    return (a->interval > b->interval) - (a->interval < b->interval);
}

static uint64_t gap_after(const struct snapshot *snapshot)
{
    return (uint64_t)snapshot[1].time - (uint64_t)snapshot->time;
}

/* Sets the stream's interval to its median gap. `gaps` is scratch. False on failure. */
static bool find_interval(struct arena *arena, struct stream *stream, u64_vector *gaps)
{
    gaps->count = 0;
    for (const struct snapshot *at = stream->first; at + 1 < stream->end; at++)
        if (gap_after(at) && gap_after(at) <= LONGEST_INTERVAL &&
            !vector_push(arena, gaps, gap_after(at)))
            return false;
    vector_sort(gaps, compare_u64);
    stream->interval = gaps->count ? (int64_t)gaps->items[(gaps->count - 1) / 2] : 0;
    return true;
}

static void hold_snapshots(const struct stream *stream, int64_t interval)
{
    for (struct snapshot *at = stream->end; at-- > stream->first;) {
        if (at + 1 == stream->end || (double)gap_after(at) > LIFE_LONGEST_GAP * (double)interval)
            at->until = saturating_add(at->time, interval);
        else
            at->until = gap_after(at) ? at[1].time : at[1].until;
    }
}

/* The streams are one service's, in the order of compare_streams. */
static void hold_service(const struct stream *first, const struct stream *end)
{
    const struct stream *known = first;
    while (known < end && !known->interval)
        known++;
    int64_t usual = known < end ? known[(end - known - 1) / 2].interval : DEFAULT_INTERVAL;
    for (const struct stream *stream = first; stream < end; stream++)
        hold_snapshots(stream, stream->interval ? stream->interval : usual);
}

struct error *lives_find(struct arena *arena, snapshot_vector *snapshots, struct lives *lives)
{
    VECTOR(struct stream) streams = {0};
    u64_vector gaps = {0};
    *lives = (struct lives){0};
    vector_sort(snapshots, compare_snapshots);
    for (size_t at = 0; at < snapshots->count;) {
        struct stream stream = {.first = &snapshots->items[at]};
        while (at < snapshots->count && snapshots->items[at].stream == stream.first->stream)
            at++;
        stream.end = snapshots->items + at;
        if (!find_interval(arena, &stream, &gaps) || !vector_push(arena, &streams, stream))
            return arena_error(arena);
        lives->longest_interval = MAX(lives->longest_interval, stream.interval);
    }
    lives->streams = streams.count;

    vector_sort(&streams, compare_streams);
    for (size_t first = 0, end = 0; first < streams.count; first = end) {
        uint32_t service = streams.items[first].first->service;
        while (end < streams.count && streams.items[end].first->service == service)
            end++;
        hold_service(streams.items + first, streams.items + end);
    }
    vector_release(arena, &streams);
    vector_release(arena, &gaps);
    return NULL;
}
