#include "base/log.h"
#include "model/measure.h"
#include "proto/pprof/pprof.h"
#include "server/scrape/scraper_state.h"

#include <inttypes.h>
#include <stdlib.h>

/* For a reply, beyond the time that was asked for. */
#define PATIENCE (10 * SECOND)
#define CONNECT_TIMEOUT (5 * SECOND)
#define FIRST_RETRY_DELAY (250 * MILLISECOND)
/* Bytes past this many are also charged to the budget for large replies. However many targets send
 * too much, those of the usual size then still find memory. */
#define USUAL_REPLY (256 * KIB)

const char *const profile_kind_names[PROFILE_KIND_COUNT] = {"cpu", "heap", "goroutine", "mutex",
                                                            "block"};

/* One request, and then its reply on the way into the store. */
struct pull {
    struct scrape_job *job;
    enum profile_kind kind;
    int64_t time;
    bool follows_empty; /* the last dump of its kind had no samples */
    struct arena arena;
    struct buffer body;
    struct sink sink;
    size_t charged; /* to the budget for large replies */
    struct submission submission;
};

static void release_job(struct scrape_job *job)
{
    if (--job->references)
        return;
    for (enum profile_kind kind = 0; kind < PROFILE_KIND_COUNT; kind++)
        error_destroy(job->outcomes[kind].failure);
    arena_deinit(&job->arena);
    free(job);
}

static void destroy_pull(struct pull *pull)
{
    if (!pull)
        return;
    submission_deinit(&pull->submission);
    error_destroy(pull->sink.error);
    arena_deinit(&pull->arena);
    budget_give(&pull->job->scraper->large_replies, pull->charged);
    release_job(pull->job);
    free(pull);
}

/* Takes the outcome's failure. */
static void record(struct scrape_job *job, enum profile_kind kind, struct outcome outcome,
                   size_t profiles)
{
    static struct log_limit limit;
    bool has_failed = outcome.result == OUTCOME_FAILED;
    pthread_mutex_lock(&job->scraper->lock);
    struct outcome before = job->outcomes[kind];
    struct error *news = has_failed && !before.failure ? error_copy(outcome.failure) : NULL;
    job->outcomes[kind] = outcome;
    job->profiles += profiles;
    job->failures += has_failed;
    if (outcome.result == OUTCOME_STORED)
        job->last_success = clock_unix();
    pthread_mutex_unlock(&job->scraper->lock);
    if (news)
        log_limited(&limit, LOG_LEVEL_WARNING, "cannot scrape %s: %s", job->url, news->message);
    error_destroy(news);
    error_destroy(before.failure);
}

static void record_failure(struct scrape_job *job, enum profile_kind kind, struct error *err)
{
    record(job, kind,
           (struct outcome){OUTCOME_FAILED, error_wrap(err, "%s", profile_kind_names[kind])}, 0);
}

static bool is_lock(enum profile_kind kind)
{
    return kind == PROFILE_MUTEX || kind == PROFILE_BLOCK;
}

static struct error *decode(void *context, struct arena *arena, struct text bytes, size_t limit,
                            struct batch *batch)
{
    const struct pull *pull = context;
    const struct scraper *scraper = pull->job->scraper;
    struct label labels[2];
    struct origin origin = {
        .resource = pull->job->resource,
        .profile = {labels, 0},
        .time = (uint64_t)pull->time,
        .duration = pull->kind == PROFILE_CPU ? (uint64_t)(scraper->cpu_seconds * SECOND) : 0,
    };
    /* A first dump holds all since the program's start. After an empty one, all of it is new. */
    if (pull->kind == PROFILE_HEAP || (is_lock(pull->kind) && !pull->follows_empty))
        labels[origin.profile.count++] = (struct label){TEXT(ATTRIBUTE_BASELINE), TEXT("true")};
    if (is_lock(pull->kind))
        labels[origin.profile.count++] =
            (struct label){TEXT(ATTRIBUTE_LOCK), text_of(profile_kind_names[pull->kind])};

    struct error *err;
    if ((err = batch_init(batch, arena)) || (err = pprof_decode(batch, bytes, limit, &origin)))
        return err;
    /* Go's lock profilers are off unless a program turns them on. */
    size_t samples = 0;
    vector_each (profile, &batch->profiles)
        samples += profile->samples.count;
    if (is_lock(pull->kind) && !samples)
        batch->profiles.count = 0;
    return NULL;
}

/* On the loop. */
static void on_stored(struct submission *submission)
{
    struct pull *pull = CONTAINER_OF(submission, struct pull, submission);
    struct scraper *scraper = pull->job->scraper;
    const struct batch *batch = &submission->batch;
    struct outcome stored = {batch->profiles.count ? OUTCOME_STORED : OUTCOME_EMPTY, NULL};
    if (submission->write.error)
        record_failure(pull->job, pull->kind, error_copy(submission->write.error));
    else if (batch->rejected)
        record_failure(pull->job, pull->kind, error_new(ERROR_INVALID, "%s", batch->rejection));
    else
        record(pull->job, pull->kind, stored, submission->write.stored);
    destroy_pull(pull);

    pthread_mutex_lock(&scraper->lock);
    scraper->in_pipeline--;
    pthread_cond_signal(&scraper->stored);
    pthread_mutex_unlock(&scraper->lock);
}

/* Takes `pull`. There is no sender to ask for a retry, so only the budget bounds how many wait. */
static void submit(struct pull *pull)
{
    struct scrape_job *job = pull->job;
    struct scraper *scraper = job->scraper;
    pull->submission = submission_of((struct delivery){
        .bytes = {pull->body.data, pull->body.size},
        .decode = decode,
        .context = pull,
        .transport = "scrape",
        .peer = job->instance,
    });
    pthread_mutex_lock(&scraper->lock);
    pull->follows_empty = job->outcomes[pull->kind].result == OUTCOME_EMPTY;
    scraper->in_pipeline++;
    pthread_mutex_unlock(&scraper->lock);
    pipeline_submit(scraper->setup.pipeline, &pull->submission, on_stored);
}

static struct error *add_to_body(void *context, const void *data, size_t size)
{
    struct pull *pull = context;
    if (pull->body.size + size > USUAL_REPLY) {
        if (!budget_take(&pull->job->scraper->large_replies, size))
            return error_new(ERROR_UNAVAILABLE,
                             "too many large replies arrive at once for --memory");
        pull->charged += size;
    }
    buffer_append(&pull->body, data, size);
    return buffer_error(&pull->body);
}

static struct error *request(struct lane *lane, enum profile_kind kind)
{
    struct scrape_job *job = lane->job;
    struct scraper *scraper = job->scraper;
    struct limits *limits = scraper->setup.limits;
    struct pull *pull = malloc(sizeof(*pull));
    if (!pull)
        return error_no_memory();
    *pull = (struct pull){
        .job = job,
        .kind = kind,
        .time = clock_unix(),
        .arena.budget = &scraper->replies,
        .body.arena = &pull->arena,
        .sink = {.write = add_to_body, .target = pull},
    };
    job->references++;

    struct http_call call = {
        .url = job->urls[kind],
        .headers = job->headers,
        .timeout = PATIENCE + (kind == PROFILE_CPU ? scraper->cpu_seconds * SECOND : 0),
        .reply_limit = MIN(limits->max_request_size, scraper->large_replies.limit),
        .reply = &pull->sink,
        .context = lane,
    };
    struct error *err = http_group_start(scraper->group, lane->client, &call);
    if (err)
        destroy_pull(pull);
    else
        lane->pull = pull;
    return err;
}

static void end_round(struct lane *lane, bool has_failed)
{
    struct scraper *scraper = lane->job->scraper;
    int64_t now = clock_monotonic();
    if (lane->first != PROFILE_CPU) {
        /* It keeps its place within the interval, which spreads the targets out. */
        lane->due = now + scraper->interval - (now - lane->round_began) % scraper->interval;
    } else if (has_failed) {
        lane->retry_delay = MIN(MAX(2 * lane->retry_delay, FIRST_RETRY_DELAY), scraper->interval);
        lane->due = now + lane->retry_delay;
    } else {
        /* That is at once, unless the program answered sooner than it was asked to. */
        lane->retry_delay = 0;
        lane->due = MAX(now, lane->round_began + scraper->cpu_seconds * SECOND);
    }
    scraper->next_due = MIN(scraper->next_due, lane->due);
}

/* Asks for the first wanted kind from `kind` on. */
static void continue_round(struct lane *lane, enum profile_kind kind)
{
    while (kind < lane->end && !(lane->job->scraper->kinds >> kind & 1))
        kind++;
    struct error *err = kind < lane->end ? request(lane, kind) : NULL;
    if (err)
        record_failure(lane->job, kind, err);
    if (!lane->pull)
        end_round(lane, err);
}

void lane_begin_round(struct lane *lane)
{
    lane->round_began = lane->due;
    lane->due = INT64_MAX;
    continue_round(lane, lane->first);
}

void lane_finish_request(void *context, struct error *err, const struct http_reply *reply)
{
    struct lane *lane = context;
    struct pull *pull = lane->pull;
    enum profile_kind kind = pull->kind;
    bool is_absent = !err && reply->status == 404;
    lane->pull = NULL;
    if (!err && !is_absent && reply->status != 200)
        err = pprof_refusal(reply);
    else if (!err && !is_absent && !pull->body.size)
        err = error_new(ERROR_INVALID, "the reply is empty");

    bool has_failed = err;
    if (is_absent)
        record(lane->job, kind, (struct outcome){OUTCOME_ABSENT, NULL}, 0);
    else if (err)
        record_failure(lane->job, kind, err);
    if (is_absent || has_failed)
        destroy_pull(pull);
    else
        submit(pull);

    if (has_failed && kind == PROFILE_CPU)
        end_round(lane, true);
    else
        continue_round(lane, kind + 1);
}

/* False on failure. */
static bool make_urls(struct scrape_job *job, const struct pprof_program *program)
{
    char cpu[48];
    snprintf(cpu, sizeof(cpu), "profile?seconds=%" PRId64, job->scraper->cpu_seconds);
    for (enum profile_kind kind = 0; kind < PROFILE_KIND_COUNT; kind++)
        if (!(job->urls[kind] = pprof_program_url(
                  &job->arena, program, kind == PROFILE_CPU ? cpu : profile_kind_names[kind])))
            return false;
    return (job->instance = pprof_program_instance(&job->arena, program)) &&
           (job->url = arena_printf(&job->arena, "%s://%s", program->url.scheme, job->instance));
}

static struct error *set_up(struct scrape_job *job, const struct target *given, int64_t start)
{
    struct error *err;
    const struct scraper *scraper = job->scraper;
    struct target target;
    if (!target_copy(&job->arena, given, &target) || !make_urls(job, &target.program))
        return arena_error(&job->arena);
    if ((err = pprof_program_labels(&job->arena, &target.program, target.labels, &job->resource)))
        return err;
    if (!(job->service = text_mend(&job->arena, job->resource.items[0].value).data))
        return arena_error(&job->arena);
    job->headers = *target.program.url.credentials ? NULL : scraper->headers;

    struct http_settings settings = pprof_http_settings(scraper->setup.options);
    settings.address = target.program.address;
    settings.connect_timeout = CONNECT_TIMEOUT;
    settings.never_proxies = true;
    job->lanes[0] =
        (struct lane){job, http_client_create(settings), PROFILE_CPU, PROFILE_HEAP, .due = start};
    job->lanes[1] = (struct lane){job, http_client_create(settings), PROFILE_HEAP,
                                  PROFILE_KIND_COUNT, .due = start};
    return job->lanes[0].client && job->lanes[1].client ? NULL : error_no_memory();
}

struct error *job_create(struct scraper *scraper, const struct target *target, int64_t start,
                         struct scrape_job **result)
{
    struct scrape_job *job = malloc(sizeof(*job));
    if (!job)
        return error_no_memory();
    *job = (struct scrape_job){.scraper = scraper, .hash = target_hash(target), .references = 1};
    struct error *err = set_up(job, target, start);
    if (err)
        job_stop(job);
    else
        *result = job;
    return err;
}

void job_stop(struct scrape_job *job)
{
    for (size_t i = 0; i < LANE_COUNT; i++) {
        http_client_destroy(job->lanes[i].client);
        destroy_pull(job->lanes[i].pull);
    }
    release_job(job);
}
