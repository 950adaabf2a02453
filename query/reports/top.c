/* Sums by symbol or by attribute: top tables, callers and callees, and binaries without names. */
#include "query/reports/top.h"

#include "base/temporary/sorter.h"
#include "query/plan/coverage.h"
#include "query/plan/partition.h"
#include "query/reports/shares.h"

#include <stdlib.h>

/* A row before it is described: only those within the limit are. */
struct ranked {
    struct amounts amounts;
    struct amounts of_frame;
    uint32_t frame; /* the symbol's heaviest */
    uint32_t group;
    struct text name;
    const struct text *values;
};

struct ranking {
    VECTOR(struct ranked) rows;
    bool by_total, in_any_order;
    size_t keys;
    size_t limit, count; /* of rows: the most that are kept, and how many there were */
};

static int compare_amounts(struct amounts a, struct amounts b, bool by_total)
{
    int64_t pairs[][2] = {{llabs(a.self), llabs(b.self)}, {llabs(a.total), llabs(b.total)}};
    for (int i = 0; i < 2; i++)
        if (pairs[i ^ by_total][0] != pairs[i ^ by_total][1])
            return pairs[i ^ by_total][0] > pairs[i ^ by_total][1] ? -1 : 1;
    return 0;
}

/* By name, or by their `count` values, with the missing last. */
static int compare_names(struct text a, struct text b, const struct text *a_values,
                         const struct text *b_values, size_t count)
{
    int order = count ? 0 : text_compare(a, b);
    for (size_t i = 0; !order && i < count; i++)
        order = a_values[i].size && b_values[i].size ? text_compare(a_values[i], b_values[i])
                                                     : !a_values[i].size - !b_values[i].size;
    return order;
}

static int compare_ranked(const void *a, const void *b, void *context)
{
    const struct ranked *x = a, *y = b;
    const struct ranking *ranking = context;
    int order = compare_amounts(x->amounts, y->amounts, ranking->by_total);
    return order ? order : compare_names(x->name, y->name, x->values, y->values, ranking->keys);
}

static void sort_and_cut(struct ranking *ranking, size_t count)
{
    if (count && !ranking->in_any_order)
        qsort_r(ranking->rows.items, count, sizeof(*ranking->rows.items), compare_ranked, ranking);
    ranking->rows.count = ranking->limit ? MIN(count, ranking->limit) : count;
}

/* Divides, drops the empty rows, and keeps the first in order. Once enough are known, most of the
 * others take one comparison. */
static void rank(struct ranking *ranking, const struct plan *plan)
{
    struct ranked *rows = ranking->rows.items;
    size_t all = ranking->rows.count, kept = 0, limit = ranking->limit;
    bool has_bar = false;
    for (size_t i = 0; i < all; i++) {
        struct ranked row = rows[i];
        row.amounts = (struct amounts){plan_value(plan, row.amounts.self),
                                       plan_value(plan, row.amounts.total)};
        if (!row.amounts.self && !row.amounts.total)
            continue;
        ranking->count++;
        if (!has_bar || compare_ranked(&row, &rows[limit - 1], ranking) < 0)
            rows[kept++] = row;
        if (limit && kept / 2 > limit) {
            sort_and_cut(ranking, kept);
            kept = limit;
            has_bar = true;
        }
    }
    sort_and_cut(ranking, kept);
}

static struct error *rank_symbols(const amounts_vector *of_frame, const struct naming *naming,
                                  const struct plan *plan, struct ranking *ranking)
{
    if (!vector_extend(&plan->session->arena, &ranking->rows, naming->names.count))
        return session_error(plan->session);
    for (uint32_t frame = 0; frame < of_frame->count; frame++) {
        struct amounts amounts = of_frame->items[frame];
        if (!amounts.self && !amounts.total)
            continue;
        uint32_t symbol = symbol_of(naming, frame);
        assert(symbol < ranking->rows.count);
        struct ranked *row = &ranking->rows.items[symbol];
        int order = compare_amounts(amounts, row->of_frame, false);
        if (order < 0 || (!order && naming_compare_frames(naming, frame, row->frame) < 0)) {
            row->frame = frame;
            row->of_frame = amounts;
        }
        row->name = naming->names.items[symbol];
        row->amounts.self += amounts.self;
        row->amounts.total += amounts.total;
    }
    rank(ranking, plan);
    return NULL;
}

static struct error *describe(const struct naming *naming, const struct ranked *ranked,
                              struct top_row *row)
{
    *row = (struct top_row){frame_named(TEXT("")), ranked->values, ranked->amounts.self,
                            ranked->amounts.total, .group = ranked->group};
    return ranked->values ? NULL : naming_describe(naming, ranked->frame, &row->frame);
}

static struct error *describe_all(const struct naming *naming, const struct ranking *ranking,
                                  top_row_vector *rows)
{
    size_t count = ranking->rows.count;
    if (!vector_extend(naming->session->query->arena, rows, count))
        return session_error(naming->session);
    struct error *err = NULL;
    for (size_t i = 0; !err && i < count; i++)
        err = describe(naming, &ranking->rows.items[i], &rows->items[i]);
    return err;
}

static struct error *rank_groups(struct plan *plan, struct naming *naming, int64_t *total,
                                 const text_vector *keys, struct ranking *ranking)
{
    text_vector values;
    size_t groups;
    sum_vector sums;
    struct error *err;
    if ((err = plan_filter_stacks(plan, naming, (struct text){0})) ||
        (err = plan_group(plan, keys, &values, &groups)) ||
        (err = plan_sum(plan, &(struct source_grouping){0}, &sums)))
        return err;
    if (!vector_extend(&plan->session->arena, &ranking->rows, groups))
        return session_error(plan->session);
    vector_each (sum, &sums) {
        assert(sum->group < ranking->rows.count);
        struct ranked *row = &ranking->rows.items[sum->group];
        row->values = &values.items[sum->group * keys->count];
        row->amounts.total = row->amounts.self += sum->value;
        row->group = sum->group;
        *total += sum->value;
    }
    vector_each (row, &ranking->rows)
        plan->magnitude += llabs(row->amounts.total);
    rank(ranking, plan);
    return NULL;
}

/* `*total` is before the plan's divisor. */
static struct error *fill_rows(struct plan *plan, const struct query_options *options,
                               struct top *top, int64_t *total)
{
    struct naming naming = naming_for(plan->session, options);
    struct tally tally = {0};
    struct ranking ranking = {
        .by_total = options->sort_by_total, .keys = options->by.count, .limit = options->limit};
    struct error *err;
    if (options->by.count)
        err = rank_groups(plan, &naming, &tally.total, &options->by, &ranking);
    else if (!(err = plan_tally(plan, &naming, TEXT(""), &tally)))
        err = rank_symbols(&tally.all, &naming, plan, &ranking);
    top->row_count = ranking.count;
    *total = tally.total;
    return err ? err : describe_all(&naming, &ranking, &top->rows);
}

struct error *top_sum_symbols(struct plan *plan, struct naming *naming, symbol_sum_vector *sums)
{
    struct tally tally;
    struct ranking ranking = {.in_any_order = true};
    struct error *err;
    *sums = (symbol_sum_vector){0};
    if ((err = plan_tally(plan, naming, TEXT(""), &tally)) ||
        (err = rank_symbols(&tally.all, naming, plan, &ranking)))
        return err;
    vector_each (row, &ranking.rows)
        if (!vector_push(&plan->session->arena, sums,
                         (struct symbol_sum){row->amounts, row->frame}))
            return session_error(plan->session);
    return plan_finish(plan, tally.total);
}

static struct error *cover_rows(struct plan *plan, struct top *top)
{
    size_t groups = 0;
    vector_each (member, &plan->members)
        groups = MAX(groups, (size_t)member->group + 1);
    int64_t *covered;
    struct error *err;
    if ((err = plan_survey(plan)) || (err = plan_cover_groups(plan, groups, &covered)))
        return err;
    vector_each (row, &top->rows)
        row->covered = covered[row->group];
    return NULL;
}

struct gathering {
    struct plan *whole;
    const struct query_options *options;
    top_part_fn *visit;
    void *context;
    int64_t total;
};

static struct error *gather_partition(void *context, struct plan *plan)
{
    struct gathering *gathering = context;
    struct plan *whole = gathering->whole;
    struct top part = {0};
    int64_t total;
    struct error *err = fill_rows(plan, gathering->options, &part, &total);
    if (err)
        return err;
    gathering->total = saturating_add(gathering->total, total);
    if (plan != whole) {
        whole->magnitude = saturating_add(whole->magnitude, plan->magnitude);
        whole->found_events |= plan->found_events;
    }
    return gathering->visit(gathering->context, plan, &part);
}

struct error *top_in_parts(struct plan *plan, const struct query_options *options,
                           top_part_fn *visit, void *context)
{
    struct gathering gathering = {plan, options, visit, context, 0};
    /* The first sum leaves absurd series out, for all passes alike. */
    struct error *err = plan->crowded_key.size
                            ? plan_sum(plan, &(struct source_grouping){0}, &(sum_vector){0})
                            : NULL;
    plan->found_events = false;
    if (err || (err = plan_visit_partitions(plan, &options->by, gather_partition, &gathering)) ||
        (err = plan_check_magnitude(plan->magnitude)))
        return err;
    return plan_finish(plan, gathering.total);
}

static struct error *note_strays(struct plan *plan)
{
    struct interval usual;
    struct error *err = plan_find_usual_times(plan, &usual);
    return err ? err : plan_note_strays(plan, usual, "that time does not count for cores");
}

/* Where the parts of a top table go: as they are if there is only one, else through the sorter. */
struct collection {
    const struct query_options *options;
    struct top *top;
    struct sorter sorter;
    struct text *values; /* of the row that is visited */
    top_row_fn *visit;
    void *context;
};

static void collection_deinit(struct collection *collection)
{
    sorter_deinit(&collection->sorter);
}

static struct error *collect_part(void *context, struct plan *plan, struct top *part)
{
    struct collection *collection = context;
    size_t keys = collection->options->by.count;
    bool has_cores = text_is(plan->summary->unit, "nanoseconds") && !plan->summary->averaged;
    struct error *err = keys && has_cores ? cover_rows(plan, part) : NULL;
    collection->top->row_count += part->row_count;
    if (!plan->is_slice)
        collection->top->rows = part->rows;
    for (size_t i = 0; !err && plan->is_slice && i < part->rows.count; i++) {
        const struct top_row *row = &part->rows.items[i];
        sorter_put_number(&collection->sorter, ~(uint64_t)llabs(row->total));
        sorter_put_texts(&collection->sorter, row->values, keys);
        sorter_put_number(&collection->sorter, (uint64_t)row->total);
        sorter_put_number(&collection->sorter, (uint64_t)row->covered);
        err = sorter_add(&collection->sorter);
    }
    return err;
}

static struct error *visit_sorted_row(void *context, struct text key)
{
    struct collection *collection = context;
    struct top_row row = {frame_named(TEXT("")), .values = collection->values};
    sorter_take_number(&key);
    sorter_take_texts(&key, collection->values, collection->options->by.count);
    row.self = row.total = (int64_t)sorter_take_number(&key);
    row.covered = (int64_t)sorter_take_number(&key);
    return collection->visit(collection->context, &row);
}

static struct error *collect(const struct query *query, unsigned flags,
                             struct collection *collection)
{
    const struct query_options *options = collection->options;
    struct top *top = collection->top;
    SCOPED(session_end) struct session session;
    struct plan plan;
    struct error *err;
    *top = (struct top){0};
    if ((err = session_begin(&session, query)) ||
        (err =
             plan_init(&plan, &session, &options->selection, &options->by, flags, &top->summary)) ||
        (err = top_in_parts(&plan, options, collect_part, collection)) ||
        (options->by.count && summary_has_cores(&top->summary) && (err = note_strays(&plan))))
        return err;
    return shares_use_labelled_base(&plan, options);
}

struct error *query_top(const struct query *query, const struct query_options *options,
                        struct top *top)
{
    return collect(query, PLAN_ONE_TYPE, &(struct collection){options, .top = top});
}

struct error *query_top_rows(const struct query *query, const struct query_options *options,
                             struct top *top, top_row_fn *visit, void *context)
{
    size_t keys = options->by.count;
    SCOPED(collection_deinit)
    struct collection collection = {options, top, .visit = visit, .context = context};
    sorter_init(&collection.sorter, engine_spool_options(query->engine), options->limit);
    if (!(collection.values = arena_array(query->arena, keys, sizeof(*collection.values))))
        return arena_error(query->arena);
    struct error *err =
        collect(query, PLAN_ONE_TYPE | (keys ? PLAN_MAY_PARTITION : 0), &collection);
    for (size_t i = 0; !err && i < top->rows.count; i++)
        err = visit(context, &top->rows.items[i]);
    return err ? err : sorter_visit(&collection.sorter, visit_sorted_row, &collection);
}

struct error *query_callers(const struct query *query, const struct query_options *options,
                            struct callers *result)
{
    *result = (struct callers){0};
    if (!options->function.size)
        return error_new(ERROR_USAGE, "name the function whose callers are wanted");
    SCOPED(session_end) struct session session;
    struct plan plan;
    struct naming naming = naming_for(&session, options);
    struct tally tally;
    struct ranking all = {0}, callers = {.limit = options->limit}, callees = callers;
    struct error *err;
    if ((err = session_begin(&session, query)) ||
        (err = plan_init(&plan, &session, &options->selection, NULL, PLAN_ONE_TYPE,
                         &result->summary)) ||
        (err = plan_tally(&plan, &naming, options->function, &tally)) ||
        (err = rank_symbols(&tally.all, &naming, &plan, &all)) ||
        (err = rank_symbols(&tally.callers, &naming, &plan, &callers)) ||
        (err = rank_symbols(&tally.callees, &naming, &plan, &callees)) ||
        (err = describe_all(&naming, &callers, &result->callers)) ||
        (err = describe_all(&naming, &callees, &result->callees)) ||
        (err = plan_finish(&plan, tally.total)) || (err = shares_use_labelled_base(&plan, options)))
        return err;

    vector_each (row, &all.rows)
        if (text_equal(row->name, options->function))
            return describe(&naming, row, &result->function);
    result->function.frame = frame_named(text_mend(query->arena, options->function));
    if (!result->function.frame.name.data)
        return arena_error(query->arena);
    return result->summary.empty ? NULL : plan_note_missing(&plan, options->function);
}

struct error *query_unsymbolized(const struct query *query, const struct query_options *options,
                                 struct binaries *binaries)
{
    *binaries = (struct binaries){0};
    SCOPED(session_end) struct session session;
    struct plan plan;
    struct naming naming = {&session, .granularity = GRANULARITY_BINARY, .may_omit_lines = true};
    struct tally tally;
    struct ranking ranking = {.by_total = true};
    struct error *err;
    if ((err = session_begin(&session, query)) ||
        (err = plan_init(&plan, &session, &options->selection, NULL, PLAN_ONE_TYPE,
                         &binaries->summary)) ||
        (err = plan_tally(&plan, &naming, TEXT(""), &tally)) ||
        (err = rank_symbols(&tally.all, &naming, &plan, &ranking)))
        return err;

    vector_each (ranked, &ranking.rows) {
        const struct frame_entry *frame = &session.cache->frames.items[ranked->frame];
        struct binary_row row = {.self = ranked->amounts.self, .total = ranked->amounts.total};
        if (frame->named || (options->limit && binaries->rows.count == options->limit))
            continue;
        if (!session_keep(&session, cache_string(session.cache, frame->binary), &row.name) ||
            !session_keep(&session, cache_string(session.cache, frame->build_id), &row.build_id) ||
            !vector_push(query->arena, &binaries->rows, row))
            return session_error(&session);
    }
    return plan_finish(&plan, tally.total);
}
