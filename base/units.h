/* Numbers, sizes, durations and times as people type and read them.
 * The parsers ignore surrounding space, and fail with an ERROR_USAGE that shows a right form. */
#pragma once

#include "base/text.h"

/* Decimal, with an optional sign. */
MUST_CHECK struct error *parse_integer(struct text text, int64_t *number);
/* Finite and decimal: 2, -0.5, 1e6. */
MUST_CHECK struct error *parse_number(struct text text, double *number);
/* true, yes, on and 1, or their opposites. */
MUST_CHECK struct error *parse_boolean(struct text text, bool *value);
/* 4096, 20GB, 1.5 GiB. KB to TB are powers of 1000; KiB, Ki and K, and so on, of 1024. */
MUST_CHECK struct error *parse_size(struct text text, int64_t *bytes);
/* 250ms, 1.5h, 1h30m, 14 days; from ns to w. Never negative. Only 0 may lack a unit. */
MUST_CHECK struct error *parse_duration(struct text text, int64_t *duration);
/* RFC 3339, or shorter: a space for the T, no seconds, or a date alone. With no zone it is local
 * time. Gives Unix nanoseconds. */
MUST_CHECK struct error *parse_time(struct text text, int64_t *time);

/* A short string by value: `printf("%s", format_size(bytes).text)`. */
struct formatted {
    char text[40];
};

/* 1,234,567 */
struct formatted format_integer(int64_t number);
/* The shortest form that reads back the same: 0.1, 2.0, 1e+100, NaN, -Infinity. */
struct formatted format_double(double number);
/* To three digits: 512 B, 1.50 KiB, 23.4 MiB. */
struct formatted format_size(int64_t bytes);
/* To three digits, in seconds up to an hour: 850 ns, 12.5 ms, 486 s, 1.50 h, 14.0 d. */
struct formatted format_duration(int64_t duration);
/* RFC 3339 in UTC, with 0, 3, 6 or 9 decimals: as few as keep it exact. */
struct formatted format_time(int64_t time);
