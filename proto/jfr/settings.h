/* What a recording's settings say about its execution samples. Private to this folder. */
#pragma once

#include "proto/jfr/measures.h"

/* Zeroed knows nothing. */
struct jfr_settings {
    int64_t period; /* of execution samples, or 0 */
    /* These are async-profiler's. */
    char event[128];
    bool has_wall;
    int64_t wall_period;
};

/* `is_of_sampler` says that it is a setting of jdk.ExecutionSample. */
void jfr_settings_set(struct jfr_settings *settings, struct text name, struct text value,
                      bool is_of_sampler);
/* What an execution sample of a thread in this state measures. */
enum jfr_measure jfr_settings_measure(const struct jfr_settings *settings, struct text state);
/* The interval at which a measure was sampled, or 0. `given` stands in for the CPU's. */
int64_t jfr_settings_period(const struct jfr_settings *settings, enum jfr_measure measure,
                            int64_t given);
