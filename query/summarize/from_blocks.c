/* Merges summaries by the steps that made them: their picks are put in the order of their names,
 * and sampled again. */
#include "query/summarize/build.h"

#include "storage/index/id_list.h"

/* More picks than this for each one that is drawn would hardly make it better. */
#define PICKS_READ_PER_PICK 2

#define KEPT_FLAGS (SUMMARY_NEGATIVE | SUMMARY_REDUNDANT | SUMMARY_TIMED)

struct merging {
    const struct build *build;
    struct arena arena;
    struct draft draft;
    struct stack_list stacks;
    struct map cell_numbers;
    int64_t slot;
};

static void merging_deinit(struct merging *merging)
{
    arena_deinit(&merging->arena);
}

static int compare_subjects(const struct stored_summary *a, const struct stored_summary *b)
{
    if (a->subject != b->subject)
        return a->subject < b->subject ? -1 : 1;
    return (int)(a->flags & KEPT_FLAGS) - (int)(b->flags & KEPT_FLAGS);
}

static int compare_summaries(const void *a, const void *b)
{
    const struct stored_summary *x = a, *y = b;
    int order = compare_subjects(x, y);
    return order ? order : compare_u64(&x->id, &y->id);
}

/* Where the draft has a cell's series and slot. ID_ABSENT on failure. */
static uint32_t add_cell(struct merging *merging, const struct summary_cell *cell)
{
    cell_vector *cells = &merging->draft.cells;
    struct hash key = map_key(cell->series, (uint64_t)slot_of(cell->earliest, merging->slot));
    uint32_t *number = map_slot(&merging->arena, &merging->cell_numbers, key);
    if (!number || (*number == MAP_ABSENT && !vector_push(&merging->arena, cells, *cell)))
        return ID_ABSENT;
    if (*number == MAP_ABSENT)
        *number = (uint32_t)cells->count - 1;
    else
        cell_join(&cells->items[*number], cell);
    return *number;
}

/* The draft's noise is for now the sum of that of each input times its mass. */
static struct error *add_summary(struct merging *merging, struct stored_summary summary,
                                 double picks)
{
    SCOPED(arena_deinit) struct arena scratch = {.budget = merging->arena.budget};
    struct summary_reader reader = merging->build->summaries;
    struct draft *draft = &merging->draft;
    size_t first = draft->picks.count;
    uint32_t layers = layers_for(&summary, picks);
    struct error *err;
    if ((err = query_progress(merging->build->session->query, "picks", first)) ||
        (err = reader.methods->read_cells(reader.store, &scratch, &summary)) ||
        (err = summary_read_picks(reader, &merging->arena, &summary, 0, layers, &merging->stacks,
                                  &draft->picks)))
        return err;
    uint32_t *numbers = arena_array(&scratch, summary.cells.count, sizeof(*numbers));
    if (!numbers)
        return arena_error(&scratch);
    for (size_t i = 0; i < summary.cells.count; i++)
        if ((numbers[i] = add_cell(merging, &summary.cells.items[i])) == ID_ABSENT)
            return arena_error(&merging->arena);
    if (!id_list_append(&merging->arena, &draft->sample_keys, &summary.sample_keys))
        return arena_error(&merging->arena);
    for (size_t i = first; i < draft->picks.count; i++)
        draft->picks.items[i].cell = numbers[draft->picks.items[i].cell];
    draft->noise += summary.mass * noise_after(summary.noise, layers_step(&summary, layers));
    return NULL;
}

/* A subject's summaries, and how many picks their merge gets. */
struct subject_inputs {
    const struct stored_summary *items;
    size_t count, picks;
};

static struct error *count_events(const struct build *build, const struct subject_inputs *inputs,
                                  uint64_t *events)
{
    struct error *err = NULL;
    *events = 0;
    for (size_t i = 0; !err && i < inputs->count; i++) {
        SCOPED(arena_deinit) struct arena scratch = {.budget = build->arena->budget};
        struct stored_summary summary = inputs->items[i];
        if (!(err =
                  build->summaries.methods->read_cells(build->summaries.store, &scratch, &summary)))
            *events += cells_events(&summary.cells);
    }
    return err;
}

static struct error *merge_subject(const struct build *build, const struct subject_inputs *inputs,
                                   struct packed_block *block)
{
    SCOPED(merging_deinit)
    struct merging merging = {.build = build,
                              .arena = session_arena(build->session),
                              .draft = {.subject = inputs->items->subject,
                                        .flags = inputs->items->flags & KEPT_FLAGS,
                                        .most_picks = inputs->picks},
                              .slot = level_shapes[block->outline.level].slot};
    if (!stack_list_init(&merging.arena, &merging.stacks))
        return arena_error(&merging.arena);
    double mass = 0;
    vector_each (summary, inputs)
        mass += summary->mass;
    double picks_per_mass = mass > 0 ? PICKS_READ_PER_PICK * (double)inputs->picks / mass : 0;
    struct error *err;
    vector_each (summary, inputs)
        if ((err = add_summary(&merging, *summary, picks_per_mass * summary->mass)))
            return err;
    merging.draft.noise = mass > 0 ? merging.draft.noise / mass : 0;

    struct name_order order;
    uint64_t *weights = arena_array(&merging.arena, merging.stacks.stacks.count, sizeof(*weights));
    if (!weights)
        return arena_error(&merging.arena);
    draft_weigh_stacks(&merging.draft, weights);
    err = name_order_init(&order, build->session, &merging.arena, &merging.stacks, weights);
    return err ? err : draft_pack(&merging.draft, &order, build->arena, block);
}

struct error *build_from_blocks(const struct build *build, const block_vector *children,
                                enum summary_level level, struct packed_block *block)
{
    SCOPED(arena_deinit) struct arena arena = {.budget = build->arena->budget};
    *block = (struct packed_block){.outline = {.level = level,
                                               .is_history = children->items[0].is_history,
                                               .has_children = true,
                                               .earliest = INT64_MAX,
                                               .latest = INT64_MIN}};
    summary_vector all = {0};
    struct summary_reader reader = build->summaries;
    struct error *err = summary_reader_expect(reader, children->items, children->count);
    if (err)
        return err;
    vector_each (child, children) {
        block->outline.events += child->events;
        block->outline.arrival = MAX(block->outline.arrival, child->arrival);
        if ((err = reader.methods->summaries_of_block(reader.store, &arena, child->id, &all)))
            return err;
    }
    if (!all.count)
        return database_damaged("block of summaries", children->items[0].id);
    vector_sort(&all, compare_summaries);

    VECTOR(struct subject_inputs) subjects = {0};
    vector_each (summary, &all) {
        if ((summary == all.items || compare_subjects(summary - 1, summary)) &&
            !vector_push(&arena, &subjects, (struct subject_inputs){.items = summary}))
            return arena_error(&arena);
        vector_last(&subjects)->count++;
    }
    vector_each (inputs, &subjects) {
        uint64_t events;
        if ((err = count_events(build, inputs, &events)))
            return err;
        inputs->picks = sizing_picks(&build->sizing, &block->outline, subjects.count, events);
        if ((err = merge_subject(build, inputs, block)))
            return err;
    }
    return NULL;
}
