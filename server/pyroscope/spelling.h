/* Ids and times as Pyroscope's clients spell them. */
#pragma once

#include "base/text.h"

#define SPAN_ID_SIZE 8
#define TRACE_ID_SIZE 16
#define PROFILE_ID_SIZE 16

/* Reads `size` bytes from hexadecimal digits, between which may stand the dashes of a UUID. */
MUST_CHECK bool spelled_id(struct text text, size_t size, char *bytes);

/* `now`, `now-1h`, 20260131, RFC 3339, or a Unix time whose number of digits tells its unit. */
MUST_CHECK struct error *spelled_time(struct text text, int64_t now, int64_t *time);
