#include "base/units.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <time.h>

#include <cmocka.h>

typedef struct error *parser(struct text text, int64_t *value);

static void expect(parser *parse, const char *text, int64_t expected)
{
    int64_t value = 0;
    struct error *err = parse(text_of(text), &value);
    if (err || value != expected)
        fail_msg("'%s' gave %jd (%s)", text, (intmax_t)value, err ? err->message : "no error");
}

/* `texts` are separated by |. */
static void expect_refused(parser *parse, const char *texts)
{
    for (struct text rest = text_of(texts); rest.size;) {
        struct text text = text_cut(&rest, '|');
        struct error *err = parse(text, &(int64_t){0});
        if (!err || err->code != ERROR_USAGE)
            fail_msg("'%.*s' was accepted", TEXT_ARGS(text));
        error_destroy(err);
    }
}

static void integers(void **state)
{
    (void)state;
    expect(parse_integer, " +010 ", 10);
    expect(parse_integer, "-9223372036854775808", INT64_MIN);
    expect(parse_integer, "9223372036854775807", INT64_MAX);
    expect_refused(parse_integer, "|-|1.0|1,000|0x10|1 2|9223372036854775808|"
                                  "99999999999999999999999999999999999999999999");
}

static struct error *parse_thousandths(struct text text, int64_t *value)
{
    double number = 0;
    struct error *err = parse_number(text, &number);
    *value = err ? 0 : llround(number * 1000);
    return err;
}

static void numbers(void **state)
{
    (void)state;
    expect(parse_thousandths, "-.5", -500);
    expect(parse_thousandths, "1e3", 1000000);
    expect_refused(parse_thousandths,
                   "|nan|inf|1e999|0x1p3|1,5|"
                   "1000000000000000000000000000000000000000000000000000000000000000000000");
}

static void sizes(void **state)
{
    (void)state;
    expect(parse_size, "4096", 4096);
    expect(parse_size, "20GB", 20000000000);
    expect(parse_size, " 1.5 gib ", 1610612736);
    expect(parse_size, "512Mi", 536870912);
    expect(parse_size, "512m", 536870912);
    expect(parse_size, "0.001MB", 1000);
    expect_refused(parse_size, "|GB|-1GB|1,5GB|1,000|1GB 2|20 gigs|1.2.3|99999999TB");
}

static void durations(void **state)
{
    (void)state;
    expect(parse_duration, "0", 0);
    expect(parse_duration, "14d", 1209600000000000);
    expect(parse_duration, "2 Weeks", 1209600000000000);
    expect(parse_duration, "1h30m", 5400000000000);
    expect(parse_duration, "1h 30 min", 5400000000000);
    expect(parse_duration, "1.5h", 5400000000000);
    expect(parse_duration, "0.1s", 100000000);
    expect(parse_duration, "250µs", 250000);
    expect_refused(parse_duration, "|14|1h30|-1d|d|1M|1mo|1y|1,5h|999999w");
}

/* The expected values are from `date -d TEXT +%s%N`. */
static void times(void **state)
{
    (void)state;
    setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", true);
    tzset();
    expect(parse_time, "2026-01-01T12:00:00Z", 1767268800000000000);
    expect(parse_time, "2026-01-01t12:00:00.000000001z", 1767268800000000001);
    expect(parse_time, "2026-01-01T17:30:00+05:30", 1767268800000000000);
    expect(parse_time, "2026-01-01 04:00 -0800", 1767268800000000000);
    expect(parse_time, "2026-01-01 12:00:00 UTC", 1767268800000000000);
    expect(parse_time, "2026-01-01 13:00", 1767268800000000000);
    expect(parse_time, "2026-07-01", 1782856800000000000);
    expect(parse_time, "2024-02-29T00:00:00Z", 1709164800000000000);
    expect_refused(parse_time, "|2026-02-29|2026-13-01|2026-00-10|2026-01-00|01/02/2026|"
                               "2026-01-01T24:00|2026-01-01 12|2026-01-01 12:00 EST|9999-01-01");
}

static void formats(void **state)
{
    (void)state;
    assert_string_equal(format_integer(-123456).text, "-123,456");
    assert_string_equal(format_integer(INT64_MIN).text, "-9,223,372,036,854,775,808");
    assert_string_equal(format_double(2).text, "2.0");
    assert_string_equal(format_double(0.1 + 0.2).text, "0.30000000000000004");
    assert_string_equal(format_size(1000).text, "1000 B");
    assert_string_equal(format_size(1536).text, "1.50 KiB");
    assert_string_equal(format_size(MIB - 1).text, "1.00 MiB");
    assert_string_equal(format_duration(-12500000).text, "-12.5 ms");
    assert_string_equal(format_duration(486 * SECOND).text, "486 s");
    assert_string_equal(format_duration(14 * DAY).text, "14.0 d");
    assert_string_equal(format_time(1767268800000000000).text, "2026-01-01T12:00:00Z");
    assert_string_equal(format_time(1767268800010000000).text, "2026-01-01T12:00:00.010Z");
    assert_string_equal(format_time(-1).text, "1969-12-31T23:59:59.999999999Z");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers),  cmocka_unit_test(numbers), cmocka_unit_test(sizes),
        cmocka_unit_test(durations), cmocka_unit_test(times),   cmocka_unit_test(formats),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
