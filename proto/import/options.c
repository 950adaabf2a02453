#include "proto/import/options.h"

#include "base/units.h"
#include "config/moment.h"
#include "model/measure.h"

#include <math.h>
#include <strings.h>

static struct error *read_attributes(const struct options *options, struct labels *labels)
{
    const string_vector *pairs = options_all(options, OPTION_ATTR);
    struct label *items = arena_array(options->arena, pairs->count + 1, sizeof(*items));
    if (!items)
        return arena_error(options->arena);
    labels->items = items;
    vector_each (pair, pairs) {
        struct text value = text_of(*pair), key = text_trim(text_cut(&value, '='));
        if (!key.size || !strchr(key.data, '='))
            return error_new(ERROR_USAGE, "--attr: expected KEY=VALUE, but got '%s'", *pair);
        items[labels->count++] = (struct label){key, text_trim(value)};
    }
    if (options_given(options, OPTION_SERVICE))
        items[labels->count++] =
            (struct label){TEXT("service.name"), text_of(options_text(options, OPTION_SERVICE))};
    return NULL;
}

static struct error *read_temporality(const struct options *options, struct labels *labels)
{
    struct text name = text_trim(text_of(options_text(options, OPTION_TEMPORALITY)));
    if (!options_given(options, OPTION_TEMPORALITY))
        return NULL;
    if (temporality_named(name) == TEMPORALITY_COUNT)
        return error_new(ERROR_USAGE,
                         "--temporality: expected delta, snapshot or cumulative, but got '%.*s'",
                         TEXT_ARGS(text_truncate(name, 64)));
    struct label label = {TEXT(ATTRIBUTE_TEMPORALITY), name};
    *labels = (struct labels){arena_copy(options->arena, &label, sizeof(label)), 1};
    return labels->items ? NULL : arena_error(options->arena);
}

static struct error *parse_start(struct text text, uint64_t *start)
{
    int64_t time;
    struct error *err = parse_moment(text, clock_unix(), &time);
    if (!err && time <= 0)
        return error_new(ERROR_USAGE, "it must be after the start of 1970");
    *start = err ? 0 : (uint64_t)time;
    return err;
}

static struct error *parse_period(struct text text, int64_t *period)
{
    text = text_trim(text);
    struct error *err;
    double rate;
    if (text.size < 2 || strncasecmp(text.data + text.size - 2, "Hz", 2) != 0)
        err = parse_duration(text, period);
    else if (!(err = parse_number((struct text){text.data, text.size - 2}, &rate)))
        *period = rate > 1e-9 ? llround(SECOND / rate) : 0;
    if (!err && *period > 0)
        return NULL;
    error_destroy(err);
    return error_new(ERROR_USAGE,
                     "expected a time such as 10ms, or a rate such as 99Hz, but got '%.*s'",
                     TEXT_ARGS(text));
}

struct error *origin_from_options(const struct options *options, struct origin *origin)
{
    *origin = (struct origin){.duration = (uint64_t)options_integer(options, OPTION_DURATION)};
    origin->sample_unit = text_of(options_text(options, OPTION_SAMPLE_TYPE));
    origin->sample_type = text_trim(text_cut(&origin->sample_unit, '/'));
    origin->sample_unit = text_trim(origin->sample_unit);

    const char *time = options_text(options, OPTION_TIME);
    const char *period = options_text(options, OPTION_PERIOD);
    struct error *err;
    if (time && (err = parse_start(text_of(time), &origin->time)))
        return error_wrap(err, "--time");
    if (period && (err = parse_period(text_of(period), &origin->period)))
        return error_wrap(err, "--period");
    if ((err = read_temporality(options, &origin->profile)))
        return err;
    return read_attributes(options, &origin->resource);
}
