#include "proto/jfr/settings.h"

#include "base/units.h"

#include <stdio.h>

/* async-profiler's, where its settings say 0. */
#define DEFAULT_CPU_PERIOD (10 * MILLISECOND)
#define DEFAULT_WALL_PERIOD (50 * MILLISECOND)

/* The JDK writes "20 ms", and async-profiler a bare number. 0 if it is neither. */
static int64_t period_of(struct text setting)
{
    int64_t period;
    struct error *err = parse_integer(setting, &period);
    if (err) {
        error_destroy(err);
        err = parse_duration(setting, &period);
    }
    period = err ? 0 : MAX(period, 0);
    error_destroy(err);
    return period;
}

void jfr_settings_set(struct jfr_settings *settings, struct text name, struct text value,
                      bool is_of_sampler)
{
    if (is_of_sampler && (text_is(name, "period") || text_is(name, "interval"))) {
        int64_t period = period_of(text_truncate(value, 64));
        settings->period = period ? period : settings->period;
    } else if (text_is(name, "wall")) {
        settings->has_wall = true;
        settings->wall_period = period_of(text_truncate(value, 64));
    } else if (text_is(name, "event")) {
        snprintf(settings->event, sizeof(settings->event), "%.*s", TEXT_ARGS(value));
    }
}

enum jfr_measure jfr_settings_measure(const struct jfr_settings *settings, struct text state)
{
    static const char *const clocks[] = {"", "cpu", "cpu-clock", "itimer", "ctimer"};
    struct text event = text_of(settings->event);
    if (text_is(event, "wall") || (settings->has_wall && !text_is(state, "STATE_DEFAULT")))
        return MEASURE_WALL_SAMPLES;
    for (size_t i = 0; i < ARRAY_SIZE(clocks); i++)
        if (text_is(event, clocks[i]))
            return MEASURE_CPU_SAMPLES;
    return MEASURE_OTHER_EVENT;
}

int64_t jfr_settings_period(const struct jfr_settings *settings, enum jfr_measure measure,
                            int64_t given)
{
    int64_t period = settings->period;
    switch (measure) {
    case MEASURE_OTHER_EVENT:
        return period;
    case MEASURE_WALL_SAMPLES:
        period = settings->has_wall ? settings->wall_period : period;
        return period ? period : DEFAULT_WALL_PERIOD;
    case MEASURE_CPU_SAMPLES:
    case MEASURE_SECOND_SAMPLER:
        return period ? period : *settings->event ? DEFAULT_CPU_PERIOD : given;
    default:
        return 0;
    }
}
