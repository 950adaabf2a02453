#include "base/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

struct unit {
    const char *names; /* separated by spaces */
    int64_t factor;
};

static const struct unit size_units[] = {
    {"b byte bytes", 1},      {"kb", 1000},
    {"mb", 1000000},          {"gb", 1000000000},
    {"tb", 1000000000000},    {"k ki kib", KIB},
    {"m mi mib", MIB},        {"g gi gib", GIB},
    {"t ti tib", 1024 * GIB}, {0},
};

static const struct unit duration_units[] = {
    {"ns", 1},
    {"us µs μs", MICROSECOND},
    {"ms", MILLISECOND},
    {"s sec secs second seconds", SECOND},
    {"m min mins minute minutes", MINUTE},
    {"h hr hrs hour hours", HOUR},
    {"d day days", DAY},
    {"w week weeks", 7 * DAY},
    {0},
};

static struct error *expected(struct text text, const char *what)
{
    text = text_truncate(text, 80);
    return error_new(ERROR_USAGE, "'%.*s' is not %s", TEXT_ARGS(text), what);
}

static struct error *out_of_range(struct text text)
{
    return expected(text, "within the range of 64 bits");
}

static bool is_one_of(struct text word, const char *names)
{
    for (struct text rest = text_of(names); rest.size;)
        if (text_equal_caseless(text_cut(&rest, ' '), word))
            return true;
    return false;
}

static struct text take(struct text *rest, size_t size)
{
    struct text taken = {rest->data, size};
    if (size)
        *rest = (struct text){rest->data + size, rest->size - size};
    return taken;
}

/* Takes one character, if it is among `any`. */
static bool skip(struct text *rest, const char *any)
{
    return rest->size && rest->data[0] && strchr(any, rest->data[0]) && take(rest, 1).size;
}

static struct text take_digits(struct text *rest, size_t most)
{
    size_t size = 0;
    while (size < MIN(most, rest->size) && isdigit((unsigned char)rest->data[size]))
        size++;
    return take(rest, size);
}

/* Stops growing just past the range of 64 bits. */
static __int128 value_of(struct text digits)
{
    __int128 value = 0;
    for (size_t i = 0; i < digits.size; i++)
        value = MIN(value * 10 + digits.data[i] - '0', (__int128)UINT64_MAX);
    return value;
}

/* `factor` times the digits that follow a decimal point, rounded down. */
static int64_t fraction_of(struct text digits, int64_t factor)
{
    int64_t value = 0;
    for (size_t i = digits.size; i--;)
        value = (value + (digits.data[i] - '0') * factor) / 10;
    return value;
}

/* Takes a number and its unit. Without a unit, the factor is `bare`, where 0 refuses it. */
static bool take_quantity(struct text *rest, const struct unit *units, int64_t bare,
                          __int128 *quantity)
{
    struct text whole = take_digits(rest, SIZE_MAX);
    struct text fraction = skip(rest, ".") ? take_digits(rest, SIZE_MAX) : (struct text){0};
    size_t size = 0;
    while (size < rest->size && !isdigit((unsigned char)rest->data[size]))
        size++;
    struct text name = text_trim(take(rest, size));

    while (units->names && !is_one_of(name, units->names))
        units++;
    int64_t factor = name.size ? units->factor : bare;
    *quantity = value_of(whole) * factor + fraction_of(fraction, factor);
    return factor && whole.size + fraction.size;
}

struct error *parse_integer(struct text text, int64_t *number)
{
    struct text rest = text_trim(text);
    bool negative = text_starts_with(rest, "-");
    skip(&rest, "+-");
    struct text digits = take_digits(&rest, SIZE_MAX);
    if (!digits.size || rest.size)
        return expected(text, "a whole number");
    __int128 value = negative ? -value_of(digits) : value_of(digits);
    *number = saturate(value);
    return *number == value ? NULL : out_of_range(text);
}

struct error *parse_number(struct text text, double *number)
{
    struct text trimmed = text_trim(text);
    char copy[64], *end;
    snprintf(copy, sizeof(copy), "%.*s", TEXT_ARGS(trimmed));
    *number = strtod(copy, &end);
    if (!trimmed.size || (size_t)(end - copy) != trimmed.size || strpbrk(copy, "xX") ||
        !isfinite(*number))
        return expected(text, "a number, such as 2.5");
    return NULL;
}

struct error *parse_boolean(struct text text, bool *value)
{
    *value = is_one_of(text_trim(text), "true yes on 1");
    return *value || is_one_of(text_trim(text), "false no off 0") ? NULL
                                                                  : expected(text, "true or false");
}

struct error *parse_size(struct text text, int64_t *bytes)
{
    struct text rest = text_trim(text);
    __int128 quantity;
    if (!take_quantity(&rest, size_units, 1, &quantity) || rest.size)
        return expected(text, "a size, such as 512MiB or 20GB");
    *bytes = saturate(quantity);
    return *bytes == quantity ? NULL : out_of_range(text);
}

struct error *parse_duration(struct text text, int64_t *duration)
{
    struct text rest = text_trim(text);
    *duration = 0;
    if (text_is(rest, "0"))
        return NULL;
    if (text_ends_with(rest, "M"))
        return expected(text, "clear: write m for minutes, or 30d for a month");
    do {
        __int128 quantity;
        if (!take_quantity(&rest, duration_units, 0, &quantity))
            return expected(text, "a duration with a unit, such as 30s, 15m, 12h or 14d");
        if (quantity + *duration > INT64_MAX)
            return out_of_range(text);
        *duration += (int64_t)quantity;
    } while (rest.size);
    return NULL;
}

static bool take_field(struct text *rest, size_t least, size_t most, int limit, int *field)
{
    struct text digits = take_digits(rest, most);
    *field = (int)value_of(digits);
    return digits.size >= least && *field <= limit;
}

static bool take_date(struct text *rest, struct tm *tm)
{
    if (!(take_field(rest, 4, 4, 9999, &tm->tm_year) && skip(rest, "-/") &&
          take_field(rest, 1, 2, 12, &tm->tm_mon) && skip(rest, "-/") &&
          take_field(rest, 1, 2, 31, &tm->tm_mday)))
        return false;
    tm->tm_year -= 1900;
    tm->tm_mon -= 1;
    struct tm normal = *tm;
    timegm(&normal);
    return normal.tm_mon == tm->tm_mon;
}

static bool take_clock(struct text *rest, struct tm *tm, int64_t *nanoseconds)
{
    if (!(take_field(rest, 1, 2, 23, &tm->tm_hour) && skip(rest, ":") &&
          take_field(rest, 2, 2, 59, &tm->tm_min)))
        return false;
    if (skip(rest, ":") && !take_field(rest, 2, 2, 60, &tm->tm_sec))
        return false;
    if (skip(rest, ".,"))
        *nanoseconds = fraction_of(take_digits(rest, SIZE_MAX), SECOND);
    return true;
}

/* Converts `tm` by the zone that is all of `rest`. */
static bool apply_zone(struct text rest, struct tm *tm, int64_t *seconds)
{
    rest = text_trim(rest);
    if (!rest.size) {
        tm->tm_isdst = -1;
        *seconds = mktime(tm);
        return true;
    }
    *seconds = timegm(tm);
    if (is_one_of(rest, "z utc gmt"))
        return true;

    int sign = rest.data[0] == '-' ? -1 : 1, hours, minutes = 0;
    if (!skip(&rest, "+-") || !take_field(&rest, 2, 2, 23, &hours))
        return false;
    if ((skip(&rest, ":") || rest.size) && !take_field(&rest, 2, 2, 59, &minutes))
        return false;
    *seconds -= sign * (hours * 60 + minutes) * 60;
    return !rest.size;
}

struct error *parse_time(struct text text, int64_t *time)
{
    struct text rest = text_trim(text);
    struct tm tm = {0};
    int64_t seconds, nanoseconds = 0;
    if (!take_date(&rest, &tm) || (skip(&rest, "Tt ") && !take_clock(&rest, &tm, &nanoseconds)) ||
        !apply_zone(rest, &tm, &seconds))
        return expected(text, "a time, such as 2026-03-01T14:30:00Z or '2026-03-01 14:30'");
    __int128 exact = (__int128)seconds * SECOND + nanoseconds;
    *time = saturate(exact);
    return *time == exact ? NULL : expected(text, "between the years 1678 and 2261");
}

struct formatted format_integer(int64_t number)
{
    struct formatted result = {0};
    char digits[24], *out = result.text;
    int size = snprintf(digits, sizeof(digits), "%" PRId64, number);
    for (int i = 0; i < size; i++) {
        *out++ = digits[i];
        if (digits[i] != '-' && i + 1 < size && (size - i) % 3 == 1)
            *out++ = ',';
    }
    return result;
}

struct formatted format_double(double number)
{
    if (isnan(number))
        return (struct formatted){"NaN"};
    if (isinf(number))
        return number > 0 ? (struct formatted){"Infinity"} : (struct formatted){"-Infinity"};
    struct formatted result;
    size_t size = 0;
    for (int precision = 15; precision <= 17; precision++) {
        size = (size_t)snprintf(result.text, sizeof(result.text), "%.*g", precision, number);
        if (strtod(result.text, NULL) == number)
            break;
    }
    if (!strpbrk(result.text, ".e"))
        memcpy(result.text + size, ".0", 3);
    return result;
}

/* In the largest of `units` that it has at least one of. */
static struct formatted format_quantity(int64_t quantity, const struct unit *units)
{
    while (units[1].names && fabs((double)quantity) >= (double)units[1].factor * 0.9995)
        units++;
    double value = (double)quantity / (double)units->factor;
    int decimals = units->factor == 1 || fabs(value) >= 99.95 ? 0 : fabs(value) >= 9.995 ? 1 : 2;
    struct formatted result;
    snprintf(result.text, sizeof(result.text), "%.*f %s", decimals, value, units->names);
    return result;
}

struct formatted format_size(int64_t bytes)
{
    static const struct unit units[] = {{"B", 1},     {"KiB", KIB},        {"MiB", MIB},
                                        {"GiB", GIB}, {"TiB", 1024 * GIB}, {0}};
    return format_quantity(bytes, units);
}

struct formatted format_duration(int64_t duration)
{
    static const struct unit units[] = {
        {"ns", 1}, {"µs", MICROSECOND}, {"ms", MILLISECOND}, {"s", SECOND}, {"h", HOUR}, {"d", DAY},
        {0}};
    return format_quantity(duration, units);
}

struct formatted format_time(int64_t time)
{
    time_t seconds = time / SECOND - (time % SECOND < 0);
    int fraction = (int)((time % SECOND + SECOND) % SECOND), decimals = 9;
    for (; decimals && fraction % 1000 == 0; decimals -= 3)
        fraction /= 1000;

    struct formatted result;
    struct tm tm;
    size_t size = strftime(result.text, sizeof(result.text), "%FT%T", gmtime_r(&seconds, &tm));
    snprintf(result.text + size, sizeof(result.text) - size, "%s%.*dZ", decimals ? "." : "",
             decimals, fraction);
    return result;
}
