#include "base/containers/map.h"
#include "base/log.h"
#include "server/scrape/scraper_state.h"

#include <ctype.h>
#include <stdlib.h>

/* How soon the thread notices new targets, and the server's stop. */
#define LONGEST_WAIT (200 * MILLISECOND)
/* New targets begin this far apart, or else spread over one interval. */
#define START_SPACING (30 * MILLISECOND)

static struct error *read_kinds(struct text list, unsigned *kinds)
{
    while (list.size) {
        struct text name = text_trim(text_cut(&list, ','));
        enum profile_kind kind = 0;
        while (kind < PROFILE_KIND_COUNT && !text_is_caseless(name, profile_kind_names[kind]))
            kind++;
        if (kind == PROFILE_KIND_COUNT)
            return error_new(ERROR_USAGE,
                             "--scrape-types takes cpu, heap (which has the allocations), "
                             "goroutine, mutex and block, with commas, and not '%.*s'",
                             TEXT_ARGS(name));
        *kinds |= 1U << kind;
    }
    return NULL;
}

static struct error *read_token(struct scraper *scraper, const char *token)
{
    if (!token)
        return NULL;
    for (const char *at = token; *at; at++)
        if (!isgraph((unsigned char)*at))
            return error_new(ERROR_USAGE, "the scrape token must be visible ASCII, without spaces");
    scraper->headers[0] = arena_printf(&scraper->arena, "Authorization: Bearer %s", token);
    return scraper->headers[0] ? NULL : arena_error(&scraper->arena);
}

struct error *scraper_create(struct scraper_setup setup, struct scraper **result)
{
    struct scraper *scraper = malloc(sizeof(*scraper));
    if (!scraper)
        return error_no_memory();
    struct budget *ingest = &setup.limits->ingest;
    int64_t interval = options_integer(setup.options, OPTION_SCRAPE_INTERVAL);
    *scraper = (struct scraper){
        .setup = setup,
        .interval = interval,
        .cpu_seconds = interval / SECOND, /* Go takes no fraction */
        .replies = {.limit = ingest->limit / 2, .parent = ingest},
        .large_replies = {.limit = ingest->limit / 8},
        .group = http_group_create(),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .stored = PTHREAD_COND_INITIALIZER,
    };
    struct text kinds = text_of(options_text(setup.options, OPTION_SCRAPE_TYPES));
    struct error *err = scraper->group ? read_kinds(kinds, &scraper->kinds) : error_no_memory();
    if (err || (err = read_token(scraper, options_text(setup.options, OPTION_SCRAPE_TOKEN))))
        scraper_destroy(scraper);
    else
        *result = scraper;
    return err;
}

void scraper_destroy(struct scraper *scraper)
{
    if (!scraper)
        return;
    vector_each (job, &scraper->jobs)
        job_stop(*job);
    http_group_destroy(scraper->group);
    target_list_deinit(&scraper->next_targets);
    arena_deinit(&scraper->jobs_arena);
    arena_deinit(&scraper->arena);
    free(scraper);
}

void scraper_set_targets(struct scraper *scraper, struct target_list *list)
{
    pthread_mutex_lock(&scraper->lock);
    target_list_deinit(&scraper->next_targets);
    scraper->next_targets = *list;
    scraper->has_next_targets = true;
    pthread_mutex_unlock(&scraper->lock);
    *list = (struct target_list){0};
}

void scraper_set_discovery_failure(struct scraper *scraper, const char *failure)
{
    struct text text = text_truncate(text_of(failure), SCRAPE_FAILURE_SIZE - 1);
    pthread_mutex_lock(&scraper->lock);
    snprintf(scraper->discovery_failure, SCRAPE_FAILURE_SIZE, "%.*s", TEXT_ARGS(text));
    pthread_mutex_unlock(&scraper->lock);
}

/* Gives each target its present job, or a new one. `old` keeps those that are no longer wanted. */
static struct error *match_jobs(struct scraper *scraper, const struct target_list *list,
                                scrape_job_vector *old, struct arena *arena,
                                scrape_job_vector *jobs)
{
    struct map places = {0};
    if (!vector_reserve(arena, jobs, list->targets.count))
        return arena_error(arena);
    for (size_t i = 0; i < old->count; i++)
        if (!map_put(arena, &places, old->items[i]->hash, (uint32_t)i))
            return arena_error(arena);

    int64_t now = clock_monotonic(), started = 0;
    int64_t spacing = MIN(START_SPACING, scraper->interval / (int64_t)(list->targets.count + 1));
    vector_each (target, &list->targets) {
        uint32_t place = map_get(&places, target_hash(target));
        struct scrape_job **job = &jobs->items[jobs->count];
        struct error *err;
        if (place != MAP_ABSENT) {
            *job = old->items[place];
            old->items[place] = NULL;
        } else if ((err = job_create(scraper, target, now + started++ * spacing, job))) {
            return err;
        }
        jobs->count++;
    }
    return NULL;
}

/* Under the lock, so that nobody sees the jobs while they are sorted out. After a failure, the new
 * list stays for the next turn. */
static void replace_jobs(struct scraper *scraper)
{
    static struct log_limit limit;
    struct arena old_arena = scraper->jobs_arena;
    scrape_job_vector old = scraper->jobs;
    scraper->jobs = (scrape_job_vector){0};
    scraper->jobs_arena = (struct arena){0};
    scraper->next_due = 0;
    struct error *err =
        match_jobs(scraper, &scraper->next_targets, &old, &scraper->jobs_arena, &scraper->jobs);
    vector_each (job, &old)
        if (*job)
            job_stop(*job);
    arena_deinit(&old_arena);
    scraper->has_next_targets = err;
    if (err)
        log_limited(&limit, LOG_LEVEL_WARNING, "cannot take new targets: %s", err->message);
    else
        target_list_deinit(&scraper->next_targets);
    error_destroy(err);
}

static void take_new_targets(struct scraper *scraper)
{
    pthread_mutex_lock(&scraper->lock);
    if (scraper->has_next_targets)
        replace_jobs(scraper);
    pthread_mutex_unlock(&scraper->lock);
}

static void begin_due_rounds(struct scraper *scraper)
{
    int64_t now = clock_monotonic();
    if (now < scraper->next_due)
        return;
    scraper->next_due = INT64_MAX;
    vector_each (job, &scraper->jobs) {
        for (struct lane *lane = (*job)->lanes; lane < (*job)->lanes + LANE_COUNT; lane++) {
            if (lane->due <= now)
                lane_begin_round(lane);
            scraper->next_due = MIN(scraper->next_due, lane->due);
        }
    }
}

void scraper_run(struct scraper *scraper)
{
    while (!*scraper->setup.stopping) {
        take_new_targets(scraper);
        begin_due_rounds(scraper);
        http_group_run(scraper->group, MIN(scraper->next_due - clock_monotonic(), LONGEST_WAIT),
                       lane_finish_request);
    }
    pthread_mutex_lock(&scraper->lock);
    while (scraper->in_pipeline)
        pthread_cond_wait(&scraper->stored, &scraper->lock);
    pthread_mutex_unlock(&scraper->lock);
}

/* False on failure. */
static bool describe_job(const struct scrape_job *job, struct arena *arena,
                         struct target_health *health)
{
    const char *failure = NULL;
    unsigned absent = 0, working = 0;
    for (enum profile_kind kind = 0; kind < PROFILE_KIND_COUNT; kind++) {
        const struct outcome *outcome = &job->outcomes[kind];
        if (outcome->failure && !failure)
            failure = outcome->failure->message;
        absent |= (unsigned)(outcome->result == OUTCOME_ABSENT) << kind;
        working += outcome->result == OUTCOME_STORED || outcome->result == OUTCOME_EMPTY;
    }
    if (absent == job->scraper->kinds)
        failure =
            "HTTP status 404: it has nothing under " PPROF_PATH "; in Go, import net/http/pprof";
    *health = (struct target_health){
        .url = text_mend(arena, text_of(job->url)).data,
        .service = text_copy(arena, text_of(job->service)).data,
        .failure = failure ? text_copy(arena, text_of(failure)).data : NULL,
        .state = failure   ? TARGET_DOWN
                 : working ? TARGET_UP
                           : TARGET_PENDING,
        .last_success = job->last_success,
        .profiles = job->profiles,
        .failures = job->failures,
    };
    return !arena->failure;
}

struct error *scraper_health(struct scraper *scraper, struct arena *arena,
                             struct scrape_health *health)
{
    *health = (struct scrape_health){0};
    pthread_mutex_lock(&scraper->lock);
    bool ok = vector_extend(arena, &health->targets, scraper->jobs.count);
    for (size_t i = 0; ok && i < scraper->jobs.count; i++)
        ok = describe_job(scraper->jobs.items[i], arena, &health->targets.items[i]);
    if (ok && *scraper->discovery_failure)
        ok = (health->discovery_failure =
                  text_copy(arena, text_of(scraper->discovery_failure)).data);
    pthread_mutex_unlock(&scraper->lock);
    if (!ok)
        return arena_error(arena);
    scrape_health_sort(health);
    return NULL;
}
