#include "clickhouse/upkeep/summarizer.h"

#include "base/random.h"
#include "clickhouse/source/connection.h"
#include "clickhouse/source/source.h"
#include "clickhouse/tables/changes.h"
#include "clickhouse/upkeep/collection.h"
#include "clickhouse/upkeep/history.h"
#include "clickhouse/upkeep/retention.h"
#include "clickhouse/upkeep/slot_block.h"
#include "storage/summary/history.h"

#include <stdlib.h>

/* A node's share goes to the others once it has missed so many reports, and for this long. */
#define MISSED_REPORTS 4
#define LEAST_SILENCE (15 * SECOND)
/* A period is summarized once it has stopped changing for a round, or else after this long. */
#define MOST_PATIENCE (5 * MINUTE)
/* A block is built again only after several times as long as that takes. */
#define REST_PER_EVENT (20 * MICROSECOND)
#define REST_AFTER_FAILURE MINUTE
#define AUDITED_AT_START HOUR

/* A period that needs a block. */
struct waiting_period {
    uint64_t signature;
    int64_t due, overdue;
};

struct waiting_periods {
    struct arena arena;
    struct map numbers;
    VECTOR(struct waiting_period) list;
};

struct fleet_summarizer {
    struct fleet_summarizer_options options;
    int64_t interval, sync_time, retention;
    struct engine *engine;
    bool has_names;
    struct waiting_periods waiting;
    int64_t audited_until;             /* the blocks of slots that were written by then are */
    uint8_t collected[UINT16_MAX + 1]; /* the stage that each day is known to have passed */
    int64_t collect_at;
};

struct round {
    struct fleet_summarizer *summarizer;
    struct session *session;
    struct fleet_connection *fleet;
    const struct period_tree *tree;
    int64_t now;
    struct fleet_summarizer_step *step;
};

struct error *fleet_summarizer_create(const struct fleet_summarizer_options *options,
                                      struct fleet_summarizer **result)
{
    struct fleet_summarizer *summarizer = *result = malloc(sizeof(*summarizer));
    if (!summarizer)
        return error_no_memory();
    *summarizer = (struct fleet_summarizer){
        .options = *options,
        .interval = options_integer(options->options, OPTION_CLICKHOUSE_INTERVAL),
        .sync_time = options_integer(options->options, OPTION_CLICKHOUSE_SYNC_TIME),
        .retention = options_integer(options->options, OPTION_CLICKHOUSE_RETENTION),
        .audited_until = clock_unix() - AUDITED_AT_START};
    return engine_open_as_set(options->options, NULL, options->budget, &summarizer->engine);
}

void fleet_summarizer_destroy(struct fleet_summarizer *summarizer)
{
    if (!summarizer)
        return;
    engine_destroy(summarizer->engine);
    arena_deinit(&summarizer->waiting.arena);
    free(summarizer);
}

static struct hash key_of(uint64_t day, uint64_t first_slot, enum summary_level level)
{
    return map_key(fleet_part(day, first_slot), level);
}

/* By rendezvous hashing, so that a node that comes or goes moves only its own share. */
static bool is_ours(const struct round *round, struct hash key)
{
    const struct fleet_summarizer *summarizer = round->summarizer;
    int64_t silence = MAX(saturating_multiply(MISSED_REPORTS, summarizer->interval), LEAST_SILENCE);
    uint64_t best = 0;
    bool is_best = false;
    vector_each (node, &round->fleet->status.nodes) {
        uint64_t score = random_mix(node->id, key.low * LEVEL_COUNT + key.high);
        bool is_self = node->id == summarizer->options.node;
        if ((is_self || round->now - node->heard < silence) && score >= best) {
            best = score;
            is_best = is_self;
        }
    }
    return is_best;
}

static bool is_our_period(const struct round *round, const struct period *period)
{
    return is_ours(round, key_of(period->day, period->first_slot, period->level));
}

static bool is_our_day(const struct round *round, uint64_t day)
{
    return is_ours(round, key_of(day, 0, LEVEL_COUNT));
}

/* While ClickHouse deletes profiles, nothing may be made from them. */
static struct error *are_rows_settled(const struct round *round, bool *are_settled)
{
    bool is_erasing = true;
    struct error *err = fleet_is_erasing(&round->fleet->client, TABLE_OF_PROFILES, &is_erasing);
    *are_settled = !err && !is_erasing;
    return err;
}

static bool is_durable(const struct round *round, const struct fleet_block *block)
{
    return round->now - block->version >= round->summarizer->sync_time;
}

static bool needs_block(const struct period *period, struct kept_days kept)
{
    return period->has_data && !period->is_summarized &&
           (period->level == LEVEL_CHUNK || period->can_merge) &&
           (int64_t)period->day >= (period->is_history ? kept.history : kept.samples) &&
           slots_are_over(period->day, period->first_slot + period_slots(period->level));
}

/* Adds a period to those that wait now, with what is known of it from before. NULL on failure. */
static struct waiting_period *keep_waiting(const struct round *round, const struct period *period,
                                           struct waiting_periods *waiting)
{
    const struct waiting_periods *before = &round->summarizer->waiting;
    struct hash key = key_of(period->day, period->first_slot, period->level);
    uint32_t number = map_get(&before->numbers, key);
    struct waiting_period own = {period->signature, round->now + round->summarizer->interval,
                                 round->now + MOST_PATIENCE};
    if (number != MAP_ABSENT) {
        own.overdue = before->list.items[number].overdue;
        if (before->list.items[number].signature == period->signature)
            own.due = before->list.items[number].due;
    }
    bool ok = map_put(&waiting->arena, &waiting->numbers, key, (uint32_t)waiting->list.count) &&
              vector_push(&waiting->arena, &waiting->list, own);
    return ok ? vector_last(&waiting->list) : NULL;
}

/* Counts the backlog, and chooses the oldest of our periods that is due, or NULL. */
static struct error *choose_period(const struct round *round, const struct period **chosen)
{
    struct fleet_summarizer *summarizer = round->summarizer;
    struct kept_days kept = fleet_kept_days(&round->fleet->status, summarizer->retention);
    struct waiting_periods waiting = {0};
    struct error *err = NULL;
    bool may_choose = true;
    *chosen = NULL;
    vector_each (period, &round->tree->periods) {
        if (err || !needs_block(period, kept))
            continue;
        round->step->backlog += period->level == LEVEL_CHUNK ? period->samples : 0;
        struct waiting_period *own = keep_waiting(round, period, &waiting);
        int64_t rest = saturating_multiply((int64_t)period->block.outline.events, REST_PER_EVENT);
        if (!own) {
            err = arena_error(&waiting.arena);
        } else if (may_choose && MIN(own->due, own->overdue) <= round->now &&
                   round->now - period->block.version >= rest && is_our_period(round, period) &&
                   !(err = are_rows_settled(round, &may_choose)) && may_choose) {
            may_choose = false;
            *chosen = period;
            /* If it fails, it holds up no other. */
            own->due = own->overdue =
                round->now + MIN(REST_AFTER_FAILURE, 15 * summarizer->interval);
        }
    }
    arena_deinit(&summarizer->waiting.arena);
    summarizer->waiting = waiting;
    round->step->has_looked = !err;
    round->step->is_waiting = waiting.list.count;
    return err;
}

static struct error *merge(const struct round *round, const struct build *build,
                           const struct period *period, struct packed_block *packed)
{
    block_vector children = {0};
    if (!period_tree_blocks_below(round->tree, build->arena, period, INT64_MIN, INT64_MAX,
                                  &children))
        return arena_error(build->arena);
    if (children.count)
        return build_from_blocks(build, &children, period->level, packed);
    /* All that they had has been deleted. */
    *packed = (struct packed_block){.outline = {.level = period->level,
                                                .has_children = true,
                                                .earliest = INT64_MAX,
                                                .latest = INT64_MIN}};
    return NULL;
}

static struct error *summarize(const struct round *round, const struct period *period)
{
    struct session *session = round->session;
    struct build build = {
        .summaries = session->source->summarized->reader,
        .session = session,
        .sizing = {.memory = session_capacity(session)},
        .slot = sizing_slot(period->first_slot ? period->samples : 0, SLOT_TIME / MINUTE),
        .arena = &session->arena};
    struct packed_block packed;
    struct error *err = period->level == LEVEL_CHUNK ? build_from_slot(&build, period, &packed)
                                                     : merge(round, &build, period, &packed);
    if (err)
        return err;
    struct fleet_block block = {packed.outline, period->day, period->first_slot, period->signature,
                                period->block.version};
    round->step->has_worked = true;
    return fleet_store_block(&round->fleet->client, block, &packed);
}

static struct error *audit(const struct round *round)
{
    struct fleet_summarizer *summarizer = round->summarizer;
    period_list slots = {0};
    vector_each (period, &round->tree->periods)
        if (period->level == LEVEL_CHUNK && period->is_summarized && !period->is_history &&
            period->block.version > summarizer->audited_until &&
            is_durable(round, &period->block) && is_our_period(round, period) &&
            !vector_push(&round->session->arena, &slots, period))
            return session_error(round->session);
    bool are_settled = true;
    struct error *err = slots.count ? are_rows_settled(round, &are_settled) : NULL;
    if (are_settled && !(err = fleet_audit(&round->fleet->client, &slots, &(bool){false})))
        summarizer->audited_until =
            MAX(summarizer->audited_until, round->now - summarizer->sync_time);
    return err;
}

/* The first day whose samples must stay: for the retention, or for a node that is behind. */
static uint64_t first_day_needed(const struct round *round)
{
    int64_t day = fleet_first_retained(round->summarizer->retention);
    vector_each (node, &round->fleet->status.nodes)
        if (round->now - node->heard < FORGET_NODES_AFTER)
            day = MIN(day, node->shipped_until / DAY);
    return (uint64_t)MAX(day, 0);
}

/* The oldest day with samples becomes history once all its summaries are safe. */
static struct error *move_horizon(const struct round *round)
{
    uint64_t day = UINT64_MAX;
    vector_each (period, &round->tree->periods)
        if (period->level == LEVEL_DAY && !period->is_history)
            day = MIN(day, period->day);
    if (!round->fleet->status.settings[SETTING_HISTORY] || day >= first_day_needed(round) ||
        !is_our_day(round, day))
        return NULL;
    period_list slots = {0};
    vector_each (period, &round->tree->periods) {
        if (period->day != day || period->level != LEVEL_CHUNK || !period->has_data)
            continue;
        if (!period->is_summarized || !is_durable(round, &period->block))
            return NULL;
        if (!vector_push(&round->session->arena, &slots, period))
            return session_error(round->session);
    }
    bool are_settled;
    struct error *err = are_rows_settled(round, &are_settled);
    return are_settled ? fleet_make_history(&round->fleet->client, day, &slots) : err;
}

/* Days stay, so that history ends by dropping them. */
static struct error *coarsen(const struct round *round)
{
    struct error *err = NULL;
    for (size_t i = 0; !err && i < round->tree->periods.count; i++) {
        const struct period *period = &round->tree->periods.items[i];
        struct fleet_block block = period->block;
        int64_t age = round->now - (int64_t)(period->day + 1) * DAY;
        if (!period->is_history || !period->is_summarized || !period->children ||
            period->level > LEVEL_DAY ||
            age < (period->level == LEVEL_HOUR ? HISTORY_KEEPS_MINUTES : HISTORY_KEEPS_HOURS) ||
            !is_durable(round, &block) || !is_our_period(round, period))
            continue;
        block.outline.has_children = false;
        err = fleet_store_block(&round->fleet->client, block, NULL);
    }
    return err;
}

/* Deletes the blocks whose successors are safe, which also gives queries time to finish. */
static struct error *sweep(const struct round *round)
{
    struct clickhouse *client = &round->fleet->client;
    u64_vector ids = {0};
    vector_each (block, &round->tree->replaced)
        if (is_durable(round, block) && is_our_day(round, block->day) &&
            !vector_push(&round->session->arena, &ids, block->outline.id))
            return session_error(round->session);
    bool is_erasing = false;
    struct error *err =
        ids.count ? fleet_is_erasing(client, TABLE_OF_SUMMARIES, &is_erasing) : NULL;
    return err || is_erasing ? err : fleet_erase_rows(client, TABLE_OF_SUMMARIES, "block", &ids);
}

/* Works on one day at a time. */
static struct error *collect(const struct round *round)
{
    struct fleet_summarizer *summarizer = round->summarizer;
    if (round->now < summarizer->collect_at)
        return NULL;
    struct error *err = NULL;
    bool is_done = true;
    for (size_t i = 0; is_done && i < round->tree->periods.count; i++) {
        const struct period *period = &round->tree->periods.items[i];
        uint8_t *collected = &summarizer->collected[period->day];
        if (period->level != LEVEL_DAY || !period->has_history ||
            *collected == STAGE_OF_COARSE_BLOCKS || !is_our_day(round, period->day))
            continue;
        enum collection_stage stage = collection_stage_of(round->tree, period->day);
        if (stage <= *collected)
            continue;
        err = fleet_collect_day(&round->fleet->summaries, round->session->query, period->day,
                                summarizer->sync_time, &is_done);
        *collected = is_done ? (uint8_t)stage : *collected;
    }
    summarizer->collect_at = err ? clock_unix() + REST_AFTER_FAILURE : 0;
    return error_wrap(err, "collecting the dictionary of history");
}

static struct error *do_round(struct fleet_summarizer *summarizer,
                              struct fleet_summarizer_step *step)
{
    SCOPED(arena_deinit) struct arena arena = {.budget = summarizer->options.budget};
    struct query query = {.engine = summarizer->engine,
                          .arena = &arena,
                          .proceed = summarizer->options.proceed,
                          .context = summarizer->options.context};
    SCOPED(session_end) struct session session;
    struct error *err = session_begin(&session, &query);
    if (err)
        return err;
    struct fleet_connection *fleet = fleet_of(session.source);
    struct round round = {summarizer, &session, fleet, &fleet->summaries.tree, clock_unix(), step};
    const struct period *period;
    /* The signatures are read before the rows, so a block is never older than its signature. */
    if ((err = fleet_summaries_cover(&fleet->summaries, INT64_MIN, INT64_MAX)) ||
        (err = choose_period(&round, &period)))
        return err;
    if (period)
        return summarize(&round, period);
    if ((err = audit(&round)) || (err = move_horizon(&round)) || (err = coarsen(&round)) ||
        (err = sweep(&round)))
        return err;
    return collect(&round);
}

struct error *fleet_summarizer_step(struct fleet_summarizer *summarizer,
                                    struct fleet_summarizer_step *step)
{
    *step = (struct fleet_summarizer_step){0};
    struct error *err = do_round(summarizer, step);
    /* The names of frames stay cached only while there is work: queries cannot reclaim that memory.
     */
    if (summarizer->has_names && !step->is_waiting)
        engine_trim(summarizer->engine, 0);
    summarizer->has_names = step->is_waiting;
    return err;
}
