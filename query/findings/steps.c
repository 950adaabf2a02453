/* Lasting changes with no deploy. A few samples from all through a release show where a function's
 * share may have stepped. The moment is narrowed down, and then judged like a deploy. */
#include "query/costs/noise.h"
#include "query/costs/summary_cells.h"
#include "query/findings/search.h"

#include <math.h>

#define SHORTEST_LEVEL (20 * MINUTE)
/* The end of a long release is looked at more closely, so that a new step shows soon. */
#define RECENT_TIME (3 * HOUR)
#define RECENT_CELLS 12
#define OLDER_CELLS 36
#define SAMPLES_PER_CELL 4000
#define PICKS_PER_CELL 600
/* Against the spread of the cells, and against sampling. Thousands of functions are tried. */
#define LIKELY_SCORE 4
#define LIKELY_BY_SAMPLES 4.7
#define REFUTED_SCORE 1
#define MOST_STEPS 3
/* For having picked the best of many moments. */
#define STRICTER_BY 0.7

struct course {
    const cost_cell_vector *cells;
    uint32_t function;
    enum cost_column column;
};

/* Cell `at` is the first of the new level. */
struct step {
    struct course course;
    size_t at;
    double before, after, score;
};

static double share_at(struct course course, size_t cell)
{
    return share_in_cell(&course.cells->items[cell], course.function, course.column);
}

/* The best split into two levels, with the second beginning from cell `first` to `last`. */
static struct step best_step(struct course course, size_t first, size_t last)
{
    double count = (double)course.cells->count, sum = 0, squares = 0, before = 0, best = -1;
    for (size_t i = 0; i < course.cells->count; i++)
        sum += share_at(course, i), squares += share_at(course, i) * share_at(course, i);
    struct step step = {.course = course};
    for (size_t at = 1; at <= last && at < course.cells->count; at++) {
        before += share_at(course, at - 1);
        double early = before / (double)at, late = (sum - before) / (count - (double)at);
        double explained =
            (late - early) * (late - early) * (double)at * (count - (double)at) / count;
        if (at >= first && explained > best)
            best = explained, step.at = at, step.before = early, step.after = late;
    }
    double rest = fmax(squares - sum * sum / count - best, 1e-18) / fmax(count - 2, 1);
    step.score = best > 0 ? sqrt(best / rest) : 0;
    return step;
}

/* Of one cell, from the differences between neighbours on one level. */
static double noise_of(const struct step *step)
{
    double sum = 0;
    size_t count = step->course.cells->count;
    for (size_t i = 1; i < count; i++)
        sum += i == step->at ? 0 : fabs(share_at(step->course, i) - share_at(step->course, i - 1));
    return sum / (double)(count - 2) * sqrt(M_PI) / 2;
}

/* Whether the new level is new, and stays until `end`. A daily job or a burst is neither. */
static bool is_lasting(const struct step *step, int64_t end)
{
    const cost_cell_vector *cells = step->course.cells;
    double amount = step->after - step->before, middle = (step->before + step->after) / 2;
    double margin = fmin(2 * noise_of(step), fabs(amount) / 2);
    double lengths[2] = {0}, strayed[2] = {0};
    bool ends_there = true;
    for (size_t i = 0; i < cells->count; i++) {
        bool is_late = i >= step->at;
        int64_t until = i + 1 < cells->count ? cells->items[i + 1].time.from : end;
        double length = (double)until - (double)cells->items[i].time.from;
        double past = (share_at(step->course, i) - middle) * copysign(1, amount);
        ends_there = (is_late ? -past : past) <= margin;
        lengths[is_late] += length;
        strayed[is_late] += ends_there ? 0 : length;
    }
    double shorter = fmin(lengths[0], lengths[1]);
    return ends_there && shorter >= SHORTEST_LEVEL && fmax(strayed[0], strayed[1]) < shorter / 2 &&
           strayed[0] < lengths[0] / 4 && strayed[1] < lengths[1] / 4;
}

struct screening {
    struct costs costs;
    int64_t end;
    struct step tried[MOST_STEPS]; /* the last is being judged */
    size_t tries;
};

static void screening_deinit(struct screening *screening)
{
    costs_deinit(&screening->costs);
}

static bool was_tried(const struct screening *screening, size_t at)
{
    for (size_t i = 0; i < screening->tries; i++)
        if (at + 1 >= screening->tried[i].at && at <= screening->tried[i].at + 1)
            return true;
    return false;
}

static bool exceeds_sampling(const struct step *step)
{
    const cost_cell_vector *cells = step->course.cells;
    const struct noise noises[] = {
        noise_of_cells(cells->items, step->at),
        noise_of_cells(cells->items + step->at, cells->count - step->at)};
    double variance = noise_of_difference(noises, (double[]){step->before, step->after}, false);
    return fabs(step->after - step->before) > LIKELY_BY_SAMPLES * sqrt(variance);
}

/* It is zeroed if there is none. */
static struct step likeliest_step(const struct screening *screening)
{
    const struct costs *costs = &screening->costs;
    const cost_cell_vector *cells = &costs->cells[SIDE_MAIN];
    struct step best = {0};
    for (uint32_t function = 1; function < costs->functions.count; function++) {
        for (enum cost_column column = 0; column < COST_COLUMNS; column++) {
            struct step step =
                best_step((struct course){cells, function, column}, 2, cells->count - 2);
            if (step.score > fmax(LIKELY_SCORE, best.score) &&
                fabs(step.after - step.before) >= SMALLEST_CHANGE && exceeds_sampling(&step) &&
                !was_tried(screening, step.at) && is_lasting(&step, screening->end))
                best = step;
        }
    }
    return best;
}

/* Reads the time around a step more closely, to find its moment. */
static struct error *find_moment(struct search *search, const struct release *release,
                                 const struct screening *screening, const struct step *step,
                                 int64_t *moment)
{
    const struct cost_cell *at = &step->course.cells->items[step->at];
    struct cell_request request = {{at[-2].time.from, at[1].time.to},
                                   release->takes,
                                   SIDE_MAIN,
                                   OLDER_CELLS,
                                   OLDER_CELLS * SAMPLES_PER_CELL};
    SCOPED(costs_deinit) struct costs costs;
    costs_init(&costs, search->plan.session, COSTS_WITHOUT_CALLS);
    bool is_whole;
    struct error *err = costs_add_samples(&costs, &search->plan, request, &is_whole);
    const cost_cell_vector *cells = &costs.cells[SIDE_MAIN];
    uint32_t function =
        costs_find(&costs, screening->costs.functions.items[step->course.function].name);
    *moment = at->time.from;
    if (!err && function != MAP_ABSENT && cells->count >= FEWEST_CELLS) {
        struct course course = {cells, function, step->course.column};
        *moment = cells->items[best_step(course, 1, cells->count).at].time.from;
    }
    return err;
}

/* A third of the step is enough, since its moment may be off by a cell. */
static bool is_refuted(const void *context, const struct costs *costs,
                       const struct changes *changes)
{
    const struct screening *screening = context;
    const struct step *step = &screening->tried[screening->tries - 1];
    uint32_t function =
        costs_find(costs, screening->costs.functions.items[step->course.function].name);
    if (function == MAP_ABSENT)
        return true;
    const struct change *change = &changes->of_function[function][step->course.column];
    double expected = step->after - step->before;
    return change_amount(change) * copysign(1, expected) + REFUTED_SCORE * change->error <
           fmax(fabs(expected) / 3, SMALLEST_CHANGE);
}

/* The cause must itself have stepped there, and not just drifted. Where all that a function does
 * grew alike with no deploy, the mix of requests has changed. */
static bool accepts_cause(const void *context, struct text name, const struct cause *cause)
{
    const struct screening *screening = context;
    uint32_t function = costs_find(&screening->costs, name);
    if (cause->is_called_more || function == MAP_ABSENT)
        return false;
    size_t at = screening->tried[screening->tries - 1].at;
    struct course course = {&screening->costs.cells[SIDE_MAIN], function, cause->column};
    struct step step = best_step(course, 2, course.cells->count - 2);
    double part = (cause->after - cause->before) / (step.after - step.before);
    return step.at + 1 >= at && step.at <= at + 1 && part >= 0.5 &&
           is_lasting(&step, screening->end);
}

/* Takes summaries where it can, and samples for the time after them. */
static struct error *read_cells(struct search *search, struct cell_request request,
                                struct costs *costs)
{
    struct interval covered;
    bool is_whole;
    request.samples = (double)request.cells * PICKS_PER_CELL;
    struct error *err =
        costs_add_summaries(costs, &search->plan, request, request.cells / 2 + 1, &covered);
    if (covered.from < covered.to) {
        request.cells = (size_t)((__int128)request.cells * (request.time.to - covered.to) /
                                 (request.time.to - request.time.from));
        request.time.from = covered.to;
    }
    request.samples = (double)request.cells * SAMPLES_PER_CELL;
    return err || request.cells < 2 ? err
                                    : costs_add_samples(costs, &search->plan, request, &is_whole);
}

static struct error *read_course(struct search *search, const struct release *release,
                                 struct interval time, struct screening *screening)
{
    struct cell_request recent = {time, release->takes, SIDE_MAIN, .cells = RECENT_CELLS};
    struct cell_request older = recent;
    struct error *err = NULL;
    if (time.to - time.from > 3 * RECENT_TIME) {
        recent.time.from = older.time.to = time.to - RECENT_TIME;
        older.cells = (size_t)MIN((older.time.to - older.time.from) / HOUR + 1, OLDER_CELLS);
        err = read_cells(search, older, &screening->costs);
    }
    if (err || (err = read_cells(search, recent, &screening->costs)))
        return err;
    return noise_guess_quanta(&screening->costs, SIDE_MAIN);
}

static struct interval time_of(const struct search *search, const struct release *release)
{
    struct interval time = {MAX(release->time.from, release->bounds.from),
                            MIN(release->time.to, release->bounds.to)};
    /* The start of the range moves with the clock. */
    if (time.from < search->settled.from)
        time.from = saturating_add(time.from - time.from % TIME_GRAIN, TIME_GRAIN);
    return search_round_time(time);
}

static struct error *judge_step(struct search *search, const struct release *release,
                                const struct screening *screening, const struct step *step)
{
    const struct cost_cell *at = &step->course.cells->items[step->at];
    struct turning_point point = {.time = at->time.from,
                                  .releases = {release, release},
                                  .stricter = STRICTER_BY,
                                  .is_refuted = is_refuted,
                                  .accepts = accepts_cause,
                                  .context = screening};
    /* Between long cells, the step may lie outside the times that are compared. */
    bool is_near = at[1].time.from - at[-1].time.from <= COMPARED_TIME * 5 / 4,
         is_ruled_out = false;
    struct error *err = is_near ? search_rule_out(search, &point, &is_ruled_out) : NULL;
    if (err || is_ruled_out || (err = find_moment(search, release, screening, step, &point.time)))
        return err;
    return search_compare(search, &point);
}

static struct error *find_steps(struct search *search, const struct release *release)
{
    struct interval time = time_of(search, release);
    SCOPED(screening_deinit) struct screening screening = {.end = time.to};
    costs_init(&screening.costs, search->plan.session, COSTS_WITHOUT_CALLS);
    struct error *err = read_course(search, release, time, &screening);
    if (screening.costs.cells[SIDE_MAIN].count < (size_t)2 * FEWEST_CELLS)
        return err;

    while (!err && screening.tries < MOST_STEPS) {
        struct step step = likeliest_step(&screening);
        if (!step.course.cells)
            break;
        screening.tried[screening.tries++] = step;
        err = judge_step(search, release, &screening, &step);
    }
    return err;
}

struct error *search_steps(struct search *search, const struct release *release)
{
    struct interval time = time_of(search, release);
    if (time.to <= search->subject->selection.from || time.from < 0 ||
        time.to - time.from < 2 * SHORTEST_LEVEL)
        return NULL;
    return search_run(search, &(struct search_task){find_steps, {release}, {time}});
}
