#include "query/reports/source.h"

#include "base/buffer.h"
#include "query/reports/repository.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* Lines that are shown around those with samples. */
#define CONTEXT_LINES 5
/* How far above its first sample a function is taken to begin, at most. */
#define LONGEST_PREAMBLE 200

PRINTF_LIKE(3)
static struct error *add_note(struct arena *arena, struct summary *summary, const char *format, ...)
{
    char note[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(note, sizeof(note), format, arguments);
    va_end(arguments);
    const char *kept = text_mend(arena, text_of(note)).data;
    return kept && vector_push(arena, &summary->notes, kept) ? NULL : arena_error(arena);
}

/* The function's rows are named "FUNCTION FILE:LINE", unless their frames have neither. */
static bool is_line_of(const struct frame *frame, struct text function)
{
    size_t place = frame->file.size + (size_t)snprintf(NULL, 0, " :%" PRId64, frame->line);
    if (!frame->file.size && !frame->line)
        return text_equal(frame->name, function);
    return frame->name.size == function.size + place &&
           text_shared_size(frame->name, function) == function.size &&
           frame->name.data[function.size] == ' ' &&
           !memcmp(frame->name.data + function.size + 1, frame->file.data, frame->file.size);
}

static int compare_lines(const void *a, const void *b)
{
    int64_t first = ((const struct top_row *)a)->frame.line;
    int64_t second = ((const struct top_row *)b)->frame.line;
    return (first > second) - (first < second);
}

/* Leaves the rows of the function in the file where it costs most, by line. */
static struct error *keep_function(struct arena *arena, struct top *top, struct text function)
{
    size_t kept = 0;
    struct text other_file = {0};
    vector_each (row, &top->rows) {
        if (!is_line_of(&row->frame, function))
            continue;
        if (!kept || text_equal(row->frame.file, top->rows.items[0].frame.file))
            top->rows.items[kept++] = *row;
        else if (!other_file.data)
            other_file = row->frame.file;
    }
    top->rows.count = kept;
    vector_sort(&top->rows, compare_lines);
    if (!other_file.data)
        return NULL;
    return add_note(arena, &top->summary,
                    "a function of this name is also in %.*s; select one service to see that",
                    TEXT_ARGS(other_file.size ? other_file : TEXT("an unknown file")));
}

/* Adds the text's lines from `first` to `last`, and each row's line whether or not it has text. */
static bool list_lines(struct arena *arena, const top_row_vector *rows, struct text contents,
                       int64_t first, int64_t last, struct source_listing *listing)
{
    size_t next = 0;
    for (int64_t number = 1; next < rows->count || (contents.size && number <= last);) {
        const struct top_row *row = next < rows->count ? &rows->items[next] : NULL;
        struct source_line line = {.number = number};
        if (row && (row->frame.line < number || !contents.size)) {
            line.number = row->frame.line;
        } else {
            struct text text = text_cut(&contents, '\n');
            if (number++ < first)
                continue;
            text.size -= text_ends_with(text, "\r");
            if (!(line.text = text_mend(arena, text)).data)
                return false;
        }
        if (row && row->frame.line == line.number) {
            line.self = row->self;
            line.total = row->total;
            next++;
        }
        if (!vector_push(arena, &listing->lines, line))
            return false;
    }
    return true;
}

static struct error *find_text(const struct query *query, const struct source_request *request,
                               struct source_text *text)
{
    const struct source_finder *finder = &query->source_finder;
    *text = (struct source_text){0};
    if (!request->file.size || request->last_line <= 0)
        text->note = "its frames have no file and line; native code needs debug files for that";
    else if (!finder->find)
        text->note = "source text is shown only by the profstore program, with --source";
    else
        return finder->find(finder, query->arena, request, text);
    return NULL;
}

static struct error *fill_listing(const struct query *query, const top_row_vector *rows,
                                  struct text function, const struct repository *repository,
                                  struct source_listing *listing)
{
    const struct top_row *first = rows->items, *last = vector_last(rows);
    while (first != last && first->frame.line <= 0)
        first++;
    listing->file = first->frame.file;
    struct source_request request = {.function = function,
                                     .file = listing->file,
                                     .first_line = first->frame.line,
                                     .last_line = last->frame.line,
                                     .revision = repository->revision,
                                     .build_id = first->frame.build_id};
    struct source_text text;
    struct error *err;
    if ((err = find_text(query, &request, &text)) ||
        (text.note && (err = add_note(query->arena, &listing->summary, "%s", text.note))))
        return err;

    int64_t start = text.definition && request.first_line - text.definition <= LONGEST_PREAMBLE
                        ? text.definition
                        : saturating_add(request.first_line, -CONTEXT_LINES);
    if (!list_lines(query->arena, rows, text.contents, start,
                    saturating_add(request.last_line, CONTEXT_LINES), listing))
        return arena_error(query->arena);
    vector_each (line, &listing->lines)
        if (line->number > 0 && !repository_link(query->arena, repository, listing->file, text.path,
                                                 line->number, &line->url))
            return arena_error(query->arena);
    return NULL;
}

struct error *query_source(const struct query *query, const struct query_options *options,
                           struct source_listing *listing)
{
    *listing = (struct source_listing){0};
    if (!options->function.size)
        return error_new(ERROR_USAGE, "name the function whose source is wanted");
    struct query_options by_line = *options;
    by_line.function = (struct text){0};
    by_line.granularity = GRANULARITY_LINE;
    by_line.lines_of = options->function;
    by_line.with_build_ids = query->source_finder.uses_build_id;
    by_line.sort_by_total = true;
    by_line.limit = 0;

    struct repository repository;
    struct top top;
    struct error *err;
    if ((err = repository_choose(query, options->function, &by_line, &repository)) ||
        (err = query_top(query, &by_line, &top)) ||
        (err = keep_function(query->arena, &top, options->function)))
        return err;
    listing->summary = top.summary;
    if (repository.has_others &&
        (err = add_note(query->arena, &listing->summary,
                        "lines differ between revisions, so this is %.*s alone, where the function "
                        "costs most; select another by its attribute",
                        TEXT_ARGS(repository.revision.size ? repository.revision
                                                           : TEXT("that of unknown revision")))))
        return err;
    if (top.rows.count)
        return fill_listing(query, &top.rows, options->function, &repository, listing);
    return top.summary.empty ? NULL
                             : add_note(query->arena, &listing->summary,
                                        "no selected stack has the function '%.*s'",
                                        TEXT_ARGS(options->function));
}
