#include "tests/suites/fuzz/fuzz.h"

#include "base/units.h"

/* What was parsed must read back the same from how it is shown. */
struct error *fuzz(struct arena *arena, struct text input)
{
    (void)arena;
    int64_t first, second;
    double real, real_again;
    bool flag;
    struct error *err;
    error_destroy(parse_integer(input, &first));
    error_destroy(parse_boolean(input, &flag));

    if (!(err = parse_number(input, &real))) {
        err = parse_number(text_of(format_double(real).text), &real_again);
        assert(!err && real == real_again);
    }
    error_destroy(err);
    if (!(err = parse_size(input, &first)))
        assert(first >= 0 && format_size(first).text[0]);
    error_destroy(err);
    if (!(err = parse_duration(input, &first)))
        assert(first >= 0 && format_duration(first).text[0]);
    error_destroy(err);
    if (!(err = parse_time(input, &first))) {
        err = parse_time(text_of(format_time(first).text), &second);
        assert(!err && first == second);
    }
    return err;
}
