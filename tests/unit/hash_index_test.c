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

/* For each key, the newest location when it was added. */
static uint64_t locations[KEYS];

static void assert_finds(struct hash_index *hash_index, uint64_t key, uint64_t expected)
{
    uint64_t id;
    succeed(hash_index_find_with(hash_index, ENTRY_STRING, hash_of_key(key), locations[key], &id));
    assert_int_equal(expected, id);
}

static void add_some(struct hash_index *hash_index, uint64_t *ids, unsigned *seed, bool commit)
{
    uint64_t added[500];
    size_t count = 0;
    succeed(database_begin(hash_index->db));
    hash_index->next_id[ENTRY_LOCATION]++;
    for (size_t i = 0; i < ARRAY_SIZE(added); i++) {
        uint64_t key = (uint64_t)rand_r(seed) % KEYS;
        assert_finds(hash_index, key, ids[key]);
        if (!ids[key]) {
            locations[key] = hash_index->committed_id[ENTRY_LOCATION] - 1;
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
    /* The filters cover a part of the entries. A miss takes a read in each run without one. */
    for (bool worked = true; worked;) {
        worked = false;
        succeed(hash_index_step(&hash_index, &worked));
    }
    size_t unfiltered = 0;
    vector_each (run, &hash_index.runs.list)
        unfiltered += !run->filter;
    assert_in_range(unfiltered, 1, 2);
    assert_in_range(hash_index_memory(&hash_index), 1, MEMORY);
    for (uint64_t key = 0; key < KEYS; key++)
        assert_finds(&hash_index, key, ids[key]);

    /* No run is read for a stack with a location that is newer than all of them. */
    succeed(database_script(&db, "DROP TABLE _run_buckets"));
    for (uint64_t key = KEYS; key < KEYS + 100; key++) {
        uint64_t id;
        succeed(hash_index_find_with(&hash_index, ENTRY_STRING, hash_of_key(key),
                                     hash_index.next_id[ENTRY_LOCATION], &id));
        assert_int_equal(0, id);
    }

    hash_index_deinit(&hash_index);
    database_close(&db);
}

/* Marks all over ten billion ids, which as bits would take 5,000 times the memory. */
static void a_collection_keeps_to_its_memory(void **state)
{
    (void)state;
    const uint64_t ids = 10000000000, stride = 200003;
    struct database db = {0};
    assert_int_equal(SQLITE_OK, sqlite3_open(":memory:", &db.connection));
    succeed(definitions_create(&db));
    struct hash_index hash_index;
    succeed(hash_index_init(&hash_index, &db, MEMORY, STEP_BYTES));
    struct collection *collection = &hash_index.collection;
    collection->is_running = true;
    collection->swept[ENTRY_STACK] = collection->limit[ENTRY_STACK] = ids;

    bool is_live;
    for (uint64_t offset = 0; offset < 4; offset += 2) /* the second round returns to each page */
        for (uint64_t id = 1 + offset; id < ids / 8; id += stride)
            succeed(hash_index_keep(&hash_index, ENTRY_STACK, id * 8, &is_live));
    assert_in_range(hash_index_memory(&hash_index), 1, MEMORY / 4);

    collection->swept[ENTRY_STACK] = 0;
    for (uint64_t id = 1; id + 4 < ids / 8; id += stride) {
        for (uint64_t offset = 0; offset < 4; offset++) {
            succeed(hash_index_keep(&hash_index, ENTRY_STACK, (id + offset) * 8, &is_live));
            assert_int_equal(offset % 2 == 0, is_live);
        }
        assert_false(live_set_has(&collection->live, ENTRY_LOCATION, id * 8));
    }
    hash_index_deinit(&hash_index);
    database_close(&db);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(finds_exactly_what_was_committed),
                                       cmocka_unit_test(a_collection_keeps_to_its_memory)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
