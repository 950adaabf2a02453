#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "proto/folded/folded.h"
#include "proto/pprof/pprof.h"

#include <math.h>

static void values_are_shown_as_people_type_them(void **state)
{
    (void)state;
    SCOPED(arena_deinit) struct arena arena = {0};
    const struct value_member members[] = {
        {TEXT("a"), {.type = VALUE_BYTES, .text = TEXT("\0\xff")}},
        {TEXT("b"), {.type = VALUE_EMPTY}},
    };
    const struct {
        struct value value;
        const char *text;
    } cases[] = {
        {{.type = VALUE_EMPTY}, ""},
        {value_of_string(TEXT("a\xff")), "a\xef\xbf\xbd"},
        {value_of_integer(INT64_MIN), "-9223372036854775808"},
        {{.type = VALUE_BOOL}, "false"},
        {{.type = VALUE_DOUBLE, .real = 0.1}, "0.1"},
        {{.type = VALUE_DOUBLE, .real = -INFINITY}, "-Infinity"},
        {members[0].value, "00ff"},
        {{.type = VALUE_MAP, .members = {members, 2}}, "{\"a\":\"00ff\",\"b\":null}"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct text encoded;
        struct value decoded;
        assert_null(value_encode(&arena, &cases[i].value, &encoded));
        assert_null(value_decode(&arena, encoded, &decoded));
        assert_string_equal(value_to_text(&arena, &decoded).data, cases[i].text);
    }
}

static bool is_the_first(void *context, uint32_t location)
{
    (void)context;
    return location == 1;
}

static void added_names_change_only_their_own_flags(void **state)
{
    (void)state;
    SCOPED(arena_deinit) struct arena arena = {0};
    struct batch batch;
    assert_null(batch_init(&batch, &arena));
    assert_null(folded_decode(&batch, TEXT("named;sent 1"), true, &(struct origin){0}));
    struct mapping mapping = {.memory_start = 4096};
    struct indices folded = {0};
    assert_true(batch_append_attribute(&batch, &mapping.attributes,
                                       TEXT("pprof.mapping.has_functions"),
                                       (struct value){.type = VALUE_BOOL, .boolean = false}));
    assert_true(batch_append_attribute(&batch, &folded, TEXT("pprof.location.is_folded"),
                                       (struct value){.type = VALUE_BOOL, .boolean = true}));
    for (uint32_t i = 1; i <= 2; i++) {
        assert_true(vector_push(&arena, &batch.mappings, mapping));
        batch.locations.items[i].mapping = i;
        batch.locations.items[i].attributes = folded;
    }

    for (int round = 0; round < 2; round++) {
        assert_null(pprof_note_names(&batch, is_the_first, NULL));

        for (uint32_t i = 1; i <= 2; i++) {
            struct indices flags = batch.mappings.items[i].attributes;
            assert_int_equal(flags.count, 1); /* the names came with no file or line */
            assert_int_equal(batch_find(&batch, flags, "pprof.mapping.has_functions")->boolean,
                             i == 1);
            assert_int_equal(batch.locations.items[i].attributes.count, i != 1);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_are_shown_as_people_type_them),
        cmocka_unit_test(added_names_change_only_their_own_flags),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
