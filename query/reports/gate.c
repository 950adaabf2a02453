#include "query/reports/gate.h"

#include "base/containers/map.h"
#include "base/statistics.h"

/* How often the gate may fail when nothing changed: for self values, and for totals. Most changes
 * show first in a function's self, so that gets the larger part. */
static const double false_failures[] = {0.0025, 0.0008};

#define LOWEST_SCORE 2.0
#define HIGHEST_SCORE 8.0
#define SCORE_STEP 0.05

/* The score beyond which growth counts, in one column of `scores`. Each value that chance could
 * carry past the allowed points raises it. One that is too steady for that does not, nor does one
 * that was `seen`, such as a lone caller's. */
static struct error *find_bound(struct arena *arena, struct map *seen,
                                const struct gate_scores (*scores)[2], size_t rows, int column,
                                double *bound)
{
    VECTOR(double) risks = {0};
    for (size_t i = 0; i < rows; i++) {
        const struct gate_scores *value = &scores[i][column];
        if (value->allowed >= HIGHEST_SCORE)
            continue;
        uint32_t *slot = map_slot(arena, seen, hash_bytes(value, sizeof(*value), 0));
        if (!slot ||
            (*slot == MAP_ABSENT && !vector_push(arena, &risks, normal_tail(value->allowed))))
            return arena_error(arena);
        *slot = 0;
    }
    for (*bound = LOWEST_SCORE; *bound < HIGHEST_SCORE; *bound += SCORE_STEP) {
        double most = normal_tail(*bound), chance = 0;
        vector_each (risk, &risks)
            chance += fmin(*risk, most);
        if (fmax(chance, most) <= false_failures[column])
            break;
    }
    return NULL;
}

static const char *explain(struct arena *arena, const struct diff *diff,
                           const struct diff_row *worst, bool in_self, size_t count, double allowed)
{
    bool is_whole = worst == &diff->whole;
    struct text name = worst->values ? worst->values[0] : worst->frame.name;
    struct buffer sentence = {.arena = arena};
    buffer_printf(&sentence, "the %s%s of %.*s grew by %.2f percentage points",
                  is_whole  ? ""
                  : in_self ? "self "
                            : "total ",
                  diff->scaling.per == PER_SHARE ? "share" : "cost",
                  TEXT_ARGS(name.size ? text_truncate(name, 200) : TEXT("(none)")),
                  in_self ? worst->self_points : worst->total_points);
    if (count)
        buffer_printf(&sentence, "; %zu %s by more than %g", count,
                      count == 1 ? "row grew" : "rows grew", allowed);
    return buffer_text(&sentence).data;
}

struct error *gate_judge(struct arena *arena, double allowed, const struct gate_scores (*scores)[2],
                         struct diff *diff)
{
    if (diff->summary.empty || diff->base.empty) {
        diff->failure = diff->summary.empty ? "there is nothing to compare: the selection is empty"
                                            : "there is nothing to compare: the base is empty";
        return NULL;
    }
    SCOPED(arena_deinit) struct arena scratch = {.budget = arena->budget};
    struct map seen = {0};
    double self_bound = 0, bound = 0, most = allowed;
    struct error *err;
    if ((err = find_bound(&scratch, &seen, scores, diff->rows.count + 1, 0, &self_bound)) ||
        (err = find_bound(&scratch, &seen, scores, diff->rows.count + 1, 1, &bound)))
        return err;
    bound = fmax(bound, self_bound); /* a leaf's total is its self */

    const struct diff_row *worst = NULL;
    size_t count = 0;
    bool worst_in_self = false;
    for (size_t i = 0; i < diff->rows.count; i++) {
        struct diff_row *row = &diff->rows.items[i];
        /* Its callers grow with a function, so one that grew by itself is the one to name. */
        bool in_self = row->self_points > allowed && scores[i][0].score > self_bound;
        if (!in_self && !(row->total_points > allowed && scores[i][1].score > bound))
            continue;
        count++;
        row->significant = true;
        double points = in_self ? row->self_points : row->total_points;
        if (in_self != worst_in_self ? in_self : points > most)
            worst = row, most = points, worst_in_self = in_self;
    }
    if (diff->whole.total_points > allowed && scores[diff->rows.count][1].score > bound) {
        diff->whole.significant = true;
        worst = worst ? worst : &diff->whole;
    }
    if (worst && !(diff->failure = explain(arena, diff, worst, worst_in_self, count, allowed)))
        return arena_error(arena);
    return NULL;
}
