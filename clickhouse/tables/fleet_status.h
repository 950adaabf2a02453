/* What the nodes have told each other: how far each has shipped, and how history is kept. */
#pragma once

#include "clickhouse/tables/schema.h"

/* A node that has been silent for this long is taken to be gone for good. */
#define FORGET_NODES_AFTER HOUR

struct fleet_node {
    uint64_t id;
    int64_t heard, shipped_until;
    uint64_t symbols;
};

/* The ids of _settings. */
enum fleet_setting {
    SETTING_HISTORY, /* how long it is kept, or 0 */
    SETTING_HORIZON, /* history stands for the days before this one, whose samples may be dropped */
    FLEET_SETTINGS,
};

struct fleet_status {
    VECTOR(struct fleet_node) nodes;
    int64_t settings[FLEET_SETTINGS];
};

MUST_CHECK struct error *fleet_read_status(struct clickhouse *client, struct arena *arena,
                                           struct fleet_status *status);
MUST_CHECK struct error *fleet_report(struct clickhouse *client, struct fleet_node node);
MUST_CHECK struct error *fleet_set(struct clickhouse *client, enum fleet_setting setting,
                                   int64_t value);
