#include "base/temporary/spill.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

#define KEYS 3000
#define LONG_KEY (40 * KIB)

/* In the order of their numbers. The first is empty, and some are longer than a read. */
static struct text key_of(unsigned number)
{
    static char bytes[LONG_KEY];
    snprintf(bytes, sizeof(bytes), "%06u", number);
    return (struct text){bytes, !number ? 0 : number % 500 ? 6 : LONG_KEY};
}

/* Keys in no order make thousands of runs, which take two rounds of merging. */
static void adds_up_unsorted_keys_of_several_spills(void **state)
{
    (void)state;
    struct budget budget = {.limit = 16 * MIB};
    struct spill spills[2];
    spill_init(&spills[0], (struct spool_options){&budget, .memory = KIB});
    spill_init(&spills[1], (struct spool_options){&budget, .memory = 8 * MIB});
    int64_t expected[KEYS] = {0};
    uint64_t random = 1;
    for (int i = 0; i < 80000; i++) {
        random = random * 6364136223846793005 + 1442695040888963407;
        unsigned number = (random >> 33) % KEYS;
        int64_t value = (int64_t)random >> 12;
        expected[number] += value;
        assert_null(spill_add(&spills[i % 16 == 0], key_of(number), value));
    }
    assert_true(spills[0].spool.written > 0 && spills[1].spool.written == 0);

    for (int round = 0; round < 2; round++) {
        SCOPED(spill_reader_deinit) struct spill_reader reader;
        assert_null(spill_reader_init(&reader, spills, 2));
        for (unsigned number = 0; number < KEYS; number++) {
            assert_false(reader.is_done);
            assert_true(text_equal(reader.key, key_of(number)));
            assert_int_equal(reader.value, expected[number]);
            assert_null(spill_reader_next(&reader));
        }
        assert_true(reader.is_done);
    }
    spill_deinit(&spills[0]);
    spill_deinit(&spills[1]);
    assert_int_equal(budget.used, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(adds_up_unsorted_keys_of_several_spills)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
