/* Drops whole days from ClickHouse. */
#pragma once

#include "clickhouse/tables/fleet_status.h"

/* Each is a day of arrival, counted from 1970. */
struct kept_days {
    int64_t samples; /* the first that keeps them */
    int64_t history; /* the first that keeps its summaries, and the dictionary for those */
    int64_t shipped; /* the first that is still worth shipping */
};

/* The first day whose samples this retention, which may be 0, keeps. */
int64_t fleet_first_retained(int64_t retention);
/* With history, samples stay until the horizon has passed them. */
struct kept_days fleet_kept_days(const struct fleet_status *status, int64_t retention);

/* Drops the days before. After a failure it goes on with the other days and tables, and then
 * returns the first. Unless `*is_done`, it should be called again soon. */
MUST_CHECK struct error *fleet_drop_before(struct clickhouse *client, struct kept_days kept,
                                           bool *is_done);
