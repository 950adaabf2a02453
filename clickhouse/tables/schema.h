/* The tables in ClickHouse. docs/clickhouse.md gives the reasons for their shape. */
#pragma once

#include "base/containers/hash.h"
#include "clickhouse/tables/client.h"

/* A row needs only rows of earlier tables, so they are written in this order, and dropped in the
 * opposite one. */
enum fleet_table {
    TABLE_OF_SETS,
    TABLE_OF_LOCATIONS,
    TABLE_OF_STACKS,
    TABLE_OF_POSTINGS,
    TABLE_OF_SERIES,
    TABLE_OF_PROGRAMS,
    TABLE_OF_SAMPLE_KEYS,
    TABLE_OF_CHANGES,
    TABLE_OF_SUMMARIES,
    TABLE_OF_PROFILES,
    TABLE_OF_DUMPS,
    TABLE_OF_DELETIONS,
    TABLE_OF_NODES,
    TABLE_OF_SETTINGS,
    FLEET_TABLES,
};

const char *fleet_table_name(enum fleet_table table);
/* The columns that tell its rows apart. */
const char *fleet_table_key(enum fleet_table table);
/* Those after `day` and `version`, each after a comma. */
void fleet_append_column_names(struct buffer *sql, enum fleet_table table);

/* Profiles are sorted by the slot of their time. Their events lie no more than one slot before it
 * or after it, or else they are in slot 0, which every query reads. */
#define SLOT_TIME (5 * MINUTE)
/* A stack is stored with each service and hour of slots that uses it, and a location with each
 * service. One with later names serves all, and has no service. */
#define SLOTS_IN_HOUR (HOUR / SLOT_TIME)

/* In _postings, a `key` is the key_spelling_hash of an attribute, or this for the service's name.
 */
#define KEY_OF_SERVICE 0

/* And this is the `value` of its `text`. */
static inline uint64_t posted_value_of(struct text text)
{
    return hash_text(text).low;
}

/* Of a row of _profiles. An index serves just this expression. */
#define PROFILE_ID "if(sent_id = '', substring(fingerprint, 1, 16), sent_id)"

enum event_flag {
    EVENT_STARTS_SAMPLE = 1,
    EVENT_HAS_VALUE = 2,
    EVENT_HAS_TIME = 4,
};

/* Never 0. */
MUST_CHECK struct error *fleet_random_id(uint64_t *id);

struct fleet_format {
    uint64_t identity; /* a random number that stays with the database */
    bool is_current;   /* else it needs an upgrade, or has an unfinished one */
};

/* ERROR_NOT_FOUND if there is no schema yet. */
MUST_CHECK struct error *fleet_read_format(struct clickhouse *client, struct fleet_format *format);
/* The same, but ERROR_UNAVAILABLE unless it is current. */
MUST_CHECK struct error *fleet_identify(struct clickhouse *client, uint64_t *identity);
/* Creates what is missing. Any number of nodes may do so at once. */
MUST_CHECK struct error *fleet_create_schema(struct clickhouse *client);
/* For upgrade.c: the first adds tables and columns, and the second replaces the views. */
MUST_CHECK struct error *fleet_begin_upgrade(struct clickhouse *client, uint64_t identity);
MUST_CHECK struct error *fleet_end_upgrade(struct clickhouse *client);
/* Starts an ALTER of a table's own rows, on every server. */
struct statement fleet_alter(const struct clickhouse *client, struct arena *arena,
                             enum fleet_table table);
