#include "query/summarize/summarizer.h"

#include "query/summarize/build.h"
#include "query/summarize/merge_choice.h"
#include "storage/summary/backlog.h"

#include <stdlib.h>

/* About what a chunk takes while it is summarized, if all its stacks and names differ. */
#define MEMORY_PER_SAMPLE 512
/* Of the budget that they share, or two thirds of a small one. */
#define LEFT_TO_QUERIES (48 * MIB)
#define MOST_PARTS 100000
#define MOST_HOURS 256

/* Late data is summarized once no more has come for a moment, so that an import is not cut up. A
 * sender whose clock is behind never pauses for long, so there is an allowance of small chunks. */
#define QUIET_TIME (500 * MILLISECOND)
#define MOST_PATIENCE (20 * SECOND)
#define SMALL_CHUNKS_AT_ONCE 60
#define TIME_PER_SMALL_CHUNK MINUTE

/* The names of frames stay cached only while there is work, and no query needs the room. */
#define KEEP_NAMES_FOR (3 * SECOND)
#define LOOK_AGAIN_AFTER (10 * SECOND)
#define REST_AFTER_FAILURE MINUTE

struct summarizer {
    struct summarizer_options options;
    struct reader *reader;
    struct engine *engine;
    uint64_t chunk_samples;

    struct summary_state seen; /* when there was last nothing to do */
    int64_t seen_at;
    uint64_t end_part; /* of the store, and since when it has been that */
    int64_t quiet_since, late_since;
    int64_t allowance_at; /* small chunks may be made while this is past */
    /* A chunk that cannot be read holds up no other. */
    uint64_t failed_up_to;
    int64_t failed_at;
};

struct job;
typedef struct error *job_store_fn(struct database *db, struct job *job);

/* One piece of work. */
struct job {
    struct summarizer *summarizer;
    struct database *db;
    struct arena arena;
    struct summary_state state;

    job_store_fn *store; /* NULL while there is nothing to store */
    struct summary_chunk chunk;
    uint64_t end_part, samples, minutes;
    bool has_blocks;
    packed_block_vector blocks;
    struct merge_choice merge;
    struct packed_block merged;
};

static void job_deinit(struct job *job)
{
    arena_deinit(&job->arena);
}

struct error *summarizer_create(const struct summarizer_options *options,
                                struct summarizer **result)
{
    struct summarizer *summarizer = *result = calloc(1, sizeof(*summarizer));
    if (!summarizer)
        return error_no_memory();
    size_t capacity = budget_capacity(options->budget);
    capacity -= MIN(capacity / 3 * 2, LEFT_TO_QUERIES);
    summarizer->options = *options;
    summarizer->chunk_samples = MIN(capacity / MEMORY_PER_SAMPLE + 1, CHUNK_SAMPLES);
    summarizer->allowance_at = clock_monotonic() - SMALL_CHUNKS_AT_ONCE * TIME_PER_SMALL_CHUNK;
    struct error *err = reader_open(options->path, &summarizer->reader);
    if (!err)
        err = engine_borrow(reader_database(summarizer->reader)->connection, options->budget,
                            &summarizer->engine);
    if (err) {
        summarizer_destroy(summarizer);
        *result = NULL;
    }
    return err;
}

void summarizer_destroy(struct summarizer *summarizer)
{
    if (!summarizer)
        return;
    engine_destroy(summarizer->engine);
    reader_close(summarizer->reader);
    free(summarizer);
}

/* Finds how many of these parts make one chunk: whole profiles, and at least one. */
static struct error *measure(struct job *job, uint64_t first_part, uint64_t end_part)
{
    SCOPED(rows_deinit)
    struct rows rows =
        rows_start(job->db,
                   "SELECT part.id, samples + later_samples, earliest FROM _parts part"
                   " CROSS JOIN _windows span ON span.id = part.id - window_offset "
                   "WHERE part.id >= ? AND part.id < ? AND profile_offset = 0 "
                   "ORDER BY part.id",
                   "ii", first_part, end_part);
    struct numbering hours = {0}, minutes = {0};
    job->end_part = end_part;
    job->samples = 0;
    for (size_t profiles = 0; rows_next(&rows); profiles++) {
        if (job->samples >= job->summarizer->chunk_samples || profiles == MOST_PARTS ||
            hours.ids.count == MOST_HOURS) {
            job->end_part = (uint64_t)rows_integer(&rows, 0);
            break;
        }
        job->samples += (uint64_t)rows_integer(&rows, 1);
        int64_t time = rows_integer(&rows, 2);
        if (numbering_add(&job->arena, &hours, (uint64_t)slot_of(time, HOUR)) == ID_ABSENT ||
            numbering_add(&job->arena, &minutes, (uint64_t)slot_of(time, MINUTE)) == ID_ABSENT)
            return arena_error(&job->arena);
    }
    job->minutes = minutes.ids.count;
    return rows_finish(&rows);
}

static struct error *build_blocks(struct job *job, uint64_t chunk)
{
    struct summarizer *summarizer = job->summarizer;
    struct query query = {.engine = summarizer->engine,
                          .arena = &job->arena,
                          .proceed = summarizer->options.proceed,
                          .context = summarizer->options.context};
    SCOPED(session_end) struct session session;
    struct build build = {
        .reader = summarizer->reader,
        .summaries = summary_reader_of(job->db),
        .session = &session,
        .sizing = {budget_capacity(job->arena.budget), summarizer->options.max_size},
        .slot = sizing_slot(job->samples, job->minutes),
        .arena = &job->arena};
    struct error *err = session_begin(&session, &query);
    if (err)
        return err;
    job->has_blocks = true;
    if (job->merge.children.count)
        return build_from_blocks(&build, &job->merge.children, job->merge.level, &job->merged);
    return build_from_samples(&build, job->chunk.first_part, job->end_part, chunk, &job->blocks);
}

static struct error *store_new_chunk(struct database *db, struct job *job)
{
    return chunk_append(db, job->end_part, job->samples);
}

static struct error *store_split(struct database *db, struct job *job)
{
    return chunk_split(db, &job->chunk, job->end_part, job->samples);
}

static struct error *store_blocks(struct database *db, struct job *job)
{
    return chunk_store_blocks(db, &job->chunk, &job->blocks);
}

static struct error *store_history(struct database *db, struct job *job)
{
    return chunk_make_history(db, &job->chunk, job->end_part,
                              job->has_blocks ? &job->blocks : NULL);
}

static struct error *store_merged(struct database *db, struct job *job)
{
    return block_store_merged(db, job->state.edits, &job->merged, &job->merge.children);
}

/* The chunk is stored before it is built, so that changes to its parts leave a trace. */
static struct error *plan_chunk(struct job *job)
{
    job->store = store_new_chunk;
    return measure(job, job->state.next_part, job->state.end_part);
}

/* Samples go to history a chunk at a time, unless they cannot wait for the rest of it. */
static struct error *plan_history(struct job *job, struct store_handover handover)
{
    const struct summary_state *state = &job->state;
    struct summary_chunk *chunk = &job->chunk;
    if (!state->history || handover.below <= MAX(state->horizon, state->first_part) ||
        state->first_part < state->horizon)
        return NULL;
    struct error *err = chunk_from(job->db, 0, chunk);
    uint64_t end_part = chunk->id ? chunk->end_part : state->end_part;
    if (err || (handover.below < end_part && !handover.is_urgent))
        return err;
    if (!chunk->id)
        return plan_chunk(job);

    job->store = store_history;
    job->end_part = end_part;
    /* A small chunk is built again, with the detail that history deserves. */
    if (handover.below >= end_part && chunk->state == CHUNK_BUILT &&
        chunk->samples >= CHUNK_SAMPLES)
        return NULL;
    uint64_t limit;
    if ((err = database_integer(job->db, (int64_t *)&limit,
                                "SELECT id FROM _parts WHERE id >= ? AND profile_offset = 0", "i",
                                handover.below)) ||
        (err = measure(job, chunk->first_part, limit ? MIN(limit, end_part) : end_part)))
        return err;
    return build_blocks(job, 0);
}

static struct error *plan_due_chunk(struct job *job)
{
    struct summarizer *summarizer = job->summarizer;
    if (clock_monotonic() - summarizer->failed_at > REST_AFTER_FAILURE)
        summarizer->failed_up_to = 0;
    chunk_vector unbuilt;
    struct error *err = chunks_unbuilt(job->db, &job->arena, &unbuilt);
    for (size_t i = 0; !err && !job->store && i < unbuilt.count; i++) {
        const struct summary_chunk *chunk = &unbuilt.items[i];
        if (chunk->state != CHUNK_DUE || chunk->end_part <= summarizer->failed_up_to)
            continue;
        job->chunk = *chunk;
        err = measure(job, chunk->first_part, chunk->end_part);
        job->store = job->end_part < chunk->end_part ? store_split : store_blocks;
        if (!err && job->store == store_blocks)
            err = build_blocks(job, chunk->id);
        if (err && err->code != ERROR_UNAVAILABLE) {
            summarizer->failed_up_to = chunk->end_part;
            summarizer->failed_at = clock_monotonic();
        }
    }
    return err;
}

static bool may_cut_small(struct summarizer *summarizer, int64_t now)
{
    if (summarizer->options.only_large_backlogs || summarizer->allowance_at > now ||
        (now - summarizer->quiet_since < QUIET_TIME &&
         now - summarizer->late_since < MOST_PATIENCE))
        return false;
    summarizer->allowance_at =
        MAX(summarizer->allowance_at, now - SMALL_CHUNKS_AT_ONCE * TIME_PER_SMALL_CHUNK) +
        TIME_PER_SMALL_CHUNK;
    return true;
}

static struct error *plan_new_chunk(struct job *job)
{
    struct summarizer *summarizer = job->summarizer;
    struct summary_backlog backlog;
    struct error *err = summary_backlog_read(job->db, &backlog);
    int64_t now = clock_monotonic();
    if (err || !backlog.is_late || !summarizer->late_since)
        summarizer->late_since = backlog.is_late ? now : 0;
    if (err || !(backlog.is_large || backlog.is_late))
        return err;
    err = plan_chunk(job);
    bool is_small = job->end_part == job->state.end_part && !backlog.is_large;
    if (!err && is_small && !may_cut_small(summarizer, now))
        job->store = NULL;
    else
        summarizer->late_since = 0;
    return err;
}

static struct error *plan_merge(struct job *job)
{
    const struct summarizer *summarizer = job->summarizer;
    struct merge_options options = {
        .expires = summarizer->options.expires && job->state.first_part > 1,
        .is_filling = summarizer->late_since && !summarizer->options.only_large_backlogs};
    struct error *err = merge_choose(job->db, &job->arena, options, &job->merge);
    if (err || !job->merge.children.count)
        return err;
    job->store = store_merged;
    return build_blocks(job, 0);
}

static struct error *plan(struct job *job, struct store_handover handover)
{
    struct summarizer *summarizer = job->summarizer;
    const struct summary_state *state = &job->state, *seen = &summarizer->seen;
    int64_t now = clock_monotonic();
    struct error *err;
    if ((err = reader_begin(summarizer->reader)) ||
        (err = summary_state_read(job->db, &job->state)) || (err = plan_history(job, handover)) ||
        job->store || (err = plan_due_chunk(job)) || job->store)
        return err;

    bool has_grown = state->end_part != summarizer->end_part;
    bool is_stale = state->edits != seen->edits || now - summarizer->seen_at > LOOK_AGAIN_AFTER;
    summarizer->quiet_since = has_grown ? now : summarizer->quiet_since;
    summarizer->end_part = state->end_part;
    if (((has_grown || is_stale || summarizer->late_since) && (err = plan_new_chunk(job))) ||
        job->store || !is_stale || (err = plan_merge(job)) || job->store)
        return err;
    summarizer->seen = *state;
    summarizer->seen_at = now;
    return NULL;
}

static struct error *store_in_transaction(struct database *db, void *job)
{
    return ((struct job *)job)->store(db, job);
}

static struct error *store_job(struct store *store, void *job)
{
    return store_change_summaries(store, store_in_transaction, job);
}

struct error *summarizer_step(struct summarizer *summarizer, struct store_handover handover,
                              bool *worked)
{
    SCOPED(job_deinit)
    struct job job = {.summarizer = summarizer,
                      .db = reader_database(summarizer->reader),
                      .arena.budget = summarizer->options.budget};
    struct error *err = plan(&job, handover);
    reader_end(summarizer->reader);
    if (!err && job.store) {
        err = summarizer->options.run(summarizer->options.context, store_job, &job);
        summarizer->seen_at = INT64_MIN / 2;
    }
    *worked = !err && job.store;
    engine_trim(summarizer->engine,
                budget_is_claimed(summarizer->options.budget) ? 0 : KEEP_NAMES_FOR);
    return err;
}
