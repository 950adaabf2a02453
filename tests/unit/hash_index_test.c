/* The hash index against an array that knows every id, through flushes, merges, rollbacks and
 * restarts, with so little memory that nearly everything is on disk. */
#include "storage/format/definitions.h"
#include "storage/hash_index/hash_index.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#define KEYS 150000
#define MEMORY (256 * KIB)
#define STEP_BYTES (64 * KIB)

static void succeed(struct error *err)
{
    if (err)
        fail_msg("%s", err->message);
}

static struct hash hash_of_key(uint64_t key)
{
    return hash_bytes(&key, sizeof(key), 0);
}

static void assert_finds(struct hash_index *hash_index, uint64_t key, uint64_t expected)
{
    uint64_t id;
    succeed(hash_index_find(hash_index, ENTRY_STRING, hash_of_key(key), &id));
    assert_int_equal(expected, id);
}

static void add_some(struct hash_index *hash_index, uint64_t *ids, unsigned *seed, bool commit)
{
    uint64_t added[500];
    size_t count = 0;
    succeed(database_begin(hash_index->db));
    for (size_t i = 0; i < ARRAY_SIZE(added); i++) {
        uint64_t key = (uint64_t)rand_r(seed) % KEYS;
        assert_finds(hash_index, key, ids[key]);
        if (!ids[key]) {
            ids[added[count++] = key] = hash_index->next_id[ENTRY_STRING]++;
            succeed(hash_index_add(hash_index, ENTRY_STRING, hash_of_key(key), ids[key]));
        }
    }
    struct error *err = hash_index_end(hash_index, commit ? NULL : error_no_memory());
    assert_int_equal(commit, !err);
    while (!commit && count)
        ids[added[--count]] = 0;
}

static void finds_exactly_what_was_committed(void **state)
{
    (void)state;
    struct database db = {0};
    assert_int_equal(SQLITE_OK, sqlite3_open(":memory:", &db.connection));
    succeed(definitions_create(&db));
    struct hash_index hash_index;
    succeed(hash_index_init(&hash_index, &db, MEMORY, STEP_BYTES));

    static uint64_t ids[KEYS];
    unsigned seed = 1;
    int restarts_within_a_merge = 0;
    for (int round = 0; round < 400; round++) {
        add_some(&hash_index, ids, &seed, round % 7);
        succeed(hash_index_flush(&hash_index, round % 100 > 80));
        for (int step = 0; step < 2; step++)
            succeed(hash_index_step(&hash_index, &(bool){false}));
        /* These entries have no rows to recover them from, so a restart waits for a flush. */
        if (!hash_index.recent.count && hash_index.runs.merge.output &&
            restarts_within_a_merge < round / 100) {
            restarts_within_a_merge++;
            hash_index_deinit(&hash_index);
            succeed(hash_index_init(&hash_index, &db, MEMORY, STEP_BYTES));
        }
    }
    assert_true(restarts_within_a_merge > 0);
    assert_in_range(hash_index.runs.list.count, 1, 20);
    assert_in_range(hash_index_memory(&hash_index), 1, MEMORY);
    for (uint64_t key = 0; key < KEYS; key++)
        assert_finds(&hash_index, key, ids[key]);

    hash_index_deinit(&hash_index);
    database_close(&db);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(finds_exactly_what_was_committed)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
