#include "query/comparison/gate.h"

#include <math.h>

/* How often the gate may fail when nothing changed: for self values, and for totals. Most changes
 * show first in a function's self, so that gets the larger part. */
static const double false_failures[] = {0.0025, 0.0008};

void gate_init(struct gate *gate, struct arena *arena, double allowed)
{
    *gate = (struct gate){
        allowed, {.arena = arena}, .worst_name.arena = arena, .worst_points = allowed};
}

struct error *gate_weigh(struct gate *gate, const struct gate_scores scores[2])
{
    struct gate_scores own = scores[gate->column];
    return risks_add(&gate->risks, own.allowed, own.score) ? NULL : arena_error(gate->risks.arena);
}

void gate_set_bound(struct gate *gate)
{
    double bound = risks_take_bound(&gate->risks, false_failures[gate->column]);
    gate->bounds[gate->column++] = fmax(bound, gate->bounds[0]); /* a leaf's total is its self */
}

void gate_judge_row(struct gate *gate, const struct gate_scores scores[2], struct diff_row *row)
{
    /* Its callers grow with a function, so one that grew by itself is the one to name. */
    bool in_self = row->self_points > gate->allowed && scores[0].score > gate->bounds[0];
    if (!in_self && !(row->total_points > gate->allowed && scores[1].score > gate->bounds[1]))
        return;
    gate->count++;
    row->significant = true;
    double points = in_self ? row->self_points : row->total_points;
    if (in_self != gate->worst_in_self ? !in_self : points <= gate->worst_points)
        return;
    gate->worst_points = points;
    gate->worst_in_self = in_self;
    gate->worst_name.size = 0;
    buffer_append_text(&gate->worst_name,
                       text_truncate(row->values ? row->values[0] : row->frame.name, 200));
}

static const char *explain(struct gate *gate, struct arena *arena, const struct diff *diff)
{
    struct text name = gate->count ? buffer_text(&gate->worst_name) : diff->whole.frame.name;
    struct buffer sentence = {.arena = arena};
    buffer_printf(&sentence, "the %s%s of %.*s grew by %.2f percentage points",
                  !gate->count          ? ""
                  : gate->worst_in_self ? "self "
                                        : "total ",
                  diff->scaling.per == PER_SHARE ? "share" : "cost",
                  TEXT_ARGS(name.size ? name : TEXT("(none)")),
                  gate->count ? gate->worst_points : diff->whole.total_points);
    if (gate->count)
        buffer_printf(&sentence, "; %zu %s by more than %g", gate->count,
                      gate->count == 1 ? "row grew" : "rows grew", gate->allowed);
    return buffer_text(&sentence).data;
}

struct error *gate_finish(struct gate *gate, const struct gate_scores whole[2], struct arena *arena,
                          struct diff *diff)
{
    if (diff->summary.empty || diff->base.empty) {
        diff->failure = diff->summary.empty ? "there is nothing to compare: the selection is empty"
                                            : "there is nothing to compare: the base is empty";
        return NULL;
    }
    bool has_grown = diff->whole.total_points > gate->allowed && whole[1].score > gate->bounds[1];
    diff->whole.significant |= has_grown;
    if ((has_grown || gate->count) && !(diff->failure = explain(gate, arena, diff)))
        return arena_error(arena);
    return buffer_error(&gate->worst_name);
}
