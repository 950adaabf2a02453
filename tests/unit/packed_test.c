#include "storage/format/packed.h"

#include <inttypes.h>
#include <setjmp.h>
#include <sqlite3.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

/* What stock SQLite makes of the bytes, in the words of the views. */
static int64_t read_in_sql(sqlite3 *db, const char *bytes, unsigned width)
{
    sqlite3_stmt *statement;
    assert_int_equal(SQLITE_OK,
                     sqlite3_prepare_v2(db, "SELECT CAST(replace(hex(?), 'F', '-') AS INTEGER)", -1,
                                        &statement, NULL));
    sqlite3_bind_blob(statement, 1, bytes, (int)width, SQLITE_STATIC);
    assert_int_equal(SQLITE_ROW, sqlite3_step(statement));
    int64_t number = sqlite3_column_int64(statement, 0);
    sqlite3_finalize(statement);
    return number;
}

static void check_number(sqlite3 *db, int64_t number)
{
    char text[32];
    unsigned narrowest = ((unsigned)snprintf(text, sizeof(text), "%" PRId64, number) + 1) / 2;
    assert_int_equal(narrowest, packed_width(number, number));

    for (unsigned width = narrowest; width <= PACKED_MAX_WIDTH; width++) {
        char bytes[PACKED_MAX_WIDTH + 8];
        memset(bytes, 0x99, sizeof(bytes));
        packed_write(bytes, width, number);
        assert_int_equal(number, read_in_sql(db, bytes, width));

        /* With and without the slack that the fast path needs. */
        for (size_t size = width; size <= width + 8; size += 8) {
            int64_t read;
            packed_read_column((struct text){bytes, size}, 0, width, width, 1, &read);
            assert_int_equal(number, read);
        }
    }
}

static void every_magnitude_reads_back_in_c_and_in_sql(void **state)
{
    (void)state;
    sqlite3 *db;
    assert_int_equal(SQLITE_OK, sqlite3_open(":memory:", &db));
    check_number(db, INT64_MAX);
    check_number(db, INT64_MIN);
    for (int64_t power = 1;; power *= 10) {
        for (int64_t near = -1; near <= 1; near++) {
            check_number(db, power + near);
            check_number(db, -power + near);
        }
        check_number(db, 1234567890123456789 % power);
        if (power > INT64_MAX / 10)
            break;
    }
    sqlite3_close(db);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_magnitude_reads_back_in_c_and_in_sql)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
