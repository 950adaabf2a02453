#include "control/clock_warnings.h"

#include "base/units.h"
#include "model/time/clock.h"
#include "query/engine/results.h"
#include "query/selection/labels.h"

#define SENDERS_NAMED 5

/* "api on node-1, web and others" */
static void list_senders(const struct label_sets *sets, struct buffer *list)
{
    struct hash named[SENDERS_NAMED];
    size_t count = 0;
    vector_each (set, &sets->rows) {
        const struct text *service = labels_find(set->labels, TEXT("service_name"));
        const struct text *host = labels_find(set->labels, TEXT("host.name"));
        struct hash sender = hash_extend(hash_text(*service), host ? *host : TEXT(""));
        size_t at = 0;
        while (at < count && !hash_equal(named[at], sender))
            at++;
        if (at < count)
            continue;
        if (count == SENDERS_NAMED) {
            buffer_append_string(list, " and others");
            return;
        }
        buffer_printf(list, "%s%.*s", count ? ", " : "", TEXT_ARGS(text_truncate(*service, 64)));
        if (host)
            buffer_printf(list, " on %.*s", TEXT_ARGS(text_truncate(*host, 64)));
        named[count++] = sender;
    }
}

/* `date` is the worst of those in the range. */
static struct error *warn(const struct query *query, int64_t from, int64_t to, int64_t date,
                          string_vector *warnings)
{
    struct text keys[] = {TEXT("service_name"), TEXT("host.name")};
    struct query_options options = query_options_default();
    options.selection.from = from;
    options.selection.to = to;
    options.by = (text_vector){keys, ARRAY_SIZE(keys), ARRAY_SIZE(keys)};
    struct label_sets sets;
    struct error *err = query_label_sets(query, &options, &sets);
    if (err || !sets.rows.count)
        return err;

    struct buffer sentence = {.arena = query->arena};
    list_senders(&sets, &sentence);
    buffer_printf(&sentence, " sent implausible times, such as %s; %s",
                  format_time(date / SECOND * SECOND).text, clock_diagnosis(date, options.now));
    const char *text = buffer_text(&sentence).data;
    return text && vector_push(query->arena, warnings, text) ? NULL : arena_error(query->arena);
}

struct error *clock_warnings_find(struct arena *arena, const char *path,
                                  const struct reader_summary *summary, string_vector *warnings)
{
    int64_t horizon = clock_unix() + CLOCK_LEAD;
    bool has_early = summary->earliest<CLOCK_EARLIEST, has_late = summary->latest> horizon;
    if (!summary->profiles || (!has_early && !has_late))
        return NULL;
    SCOPED(engine_release) struct engine *engine = NULL;
    struct error *err = engine_open(path, arena->budget, &engine);
    struct query query = {.engine = engine, .arena = arena};
    if (!err && has_early)
        err = warn(&query, INT64_MIN, CLOCK_EARLIEST, summary->earliest, warnings);
    if (!err && has_late)
        err = warn(&query, horizon, INT64_MAX, summary->latest, warnings);
    return err;
}
