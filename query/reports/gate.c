#include "query/reports/gate.h"

#include "query/reports/significance.h"

#include <math.h>

/* How often the gate may fail when nothing changed: for self values, and for totals. Most changes
 * show first in a function's self, so that gets the larger part. */
static const double false_failures[] = {0.0025, 0.0008};

/* The scores beyond which growth counts, in self values and in totals. */
static struct error *find_bounds(struct budget *budget, const struct gate_scores (*scores)[2],
                                 size_t rows, double bounds[2])
{
    SCOPED(arena_deinit) struct arena arena = {.budget = budget};
    struct risks risks = {.arena = &arena};
    for (int column = 0; column < 2; column++) {
        for (size_t i = 0; i < rows; i++)
            if (!risks_add(&risks, scores[i][column].allowed, scores[i][column].score))
                return arena_error(&arena);
        bounds[column] = risks_take_bound(&risks, false_failures[column]);
    }
    bounds[1] = fmax(bounds[0], bounds[1]); /* a leaf's total is its self */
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
    double bounds[2] = {0}, most = allowed;
    struct error *err = find_bounds(arena->budget, scores, diff->rows.count + 1, bounds);
    if (err)
        return err;

    const struct diff_row *worst = NULL;
    size_t count = 0;
    bool worst_in_self = false;
    for (size_t i = 0; i < diff->rows.count; i++) {
        struct diff_row *row = &diff->rows.items[i];
        /* Its callers grow with a function, so one that grew by itself is the one to name. */
        bool in_self = row->self_points > allowed && scores[i][0].score > bounds[0];
        if (!in_self && !(row->total_points > allowed && scores[i][1].score > bounds[1]))
            continue;
        count++;
        row->significant = true;
        double points = in_self ? row->self_points : row->total_points;
        if (in_self != worst_in_self ? in_self : points > most)
            worst = row, most = points, worst_in_self = in_self;
    }
    if (diff->whole.total_points > allowed && scores[diff->rows.count][1].score > bounds[1]) {
        diff->whole.significant = true;
        worst = worst ? worst : &diff->whole;
    }
    if (worst && !(diff->failure = explain(arena, diff, worst, worst_in_self, count, allowed)))
        return arena_error(arena);
    return NULL;
}
