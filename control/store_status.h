/* What `profstore status` and GET /api/v1/status tell of a store, with or without a server.
 * docs/operations.md describes the fields. */
#pragma once

#include "base/output/json.h"
#include "storage/read/reader.h"

#define STATUS_PATH "/api/v1/status"

struct store_status {
    const char *path;
    int64_t retention, max_size; /* 0 is unlimited, or unknown */
    struct reader_summary summary;
    uint64_t unsummarized_samples, history_bytes;
    int64_t history;                          /* how long it is kept, or 0 */
    int64_t history_earliest, history_latest; /* 0 if there is none */
    double bytes_a_day, days_left; /* NaN if unknown; the second is infinite if it levels off */
};

/* Fills in the summary, and estimates the room from it and from the two limits. */
MUST_CHECK struct error *store_status_read(struct store_status *status, struct reader *reader);
/* Keys and values, into an open object. */
void store_status_write_members(const struct store_status *status, struct json *json);
void store_status_write_lines(const struct store_status *status, struct sink *sink);

/* The whole status, of a store that no server holds. */
MUST_CHECK struct error *status_of_file(const char *path, bool as_json, struct sink *sink);

/* For those who add to the status. An optional number is null if it is 0. */
PRINTF_LIKE(3)
void status_write_line(struct sink *sink, const char *label, const char *format, ...);
void status_put_integer(struct json *json, const char *key, uint64_t number);
void status_put_optional(struct json *json, const char *key, int64_t number);
