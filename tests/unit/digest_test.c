/* Stores keep these hashes, so they must never change. The values are those of release 0.1.0. */
#include "model/digest.h"

#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

static uint32_t intern(struct batch *batch, const char *string)
{
    uint32_t index;
    assert_true(batch_intern(batch, text_of(string), &index));
    return index;
}

/* Every entry that it adds has index 1, and no field is left empty. */
static void fill(struct batch *batch)
{
    static const uint32_t first[] = {1}, both[] = {2, 1}, frames[] = {1, 0};
    static const struct line line = {1, 12, 3};
    static const int64_t values[] = {5, -7};
    static const uint64_t times[] = {1000, 2000};
    static const struct sample sample = {1, 1, {both, 2}, 2, values, times};
    struct indices one = {first, 1};
    struct arena *arena = batch->arena;
    struct attribute name = {intern(batch, "service.name"), 0, value_of_string(TEXT("api"))};
    struct attribute size = {intern(batch, "size"), intern(batch, "bytes"), value_of_integer(-1)};
    struct mapping mapping = {16, 32, 48, intern(batch, "/bin/app"), one};
    struct function function = {intern(batch, "main"), intern(batch, "_main"),
                                intern(batch, "main.c"), 10};
    struct profile profile = {.resource = 1,
                              .scope = 1,
                              .sample_type = {intern(batch, "samples"), intern(batch, "count")},
                              .period_type = {intern(batch, "cpu"), intern(batch, "nanoseconds")},
                              .period = 99,
                              .time = 1767268800000000000,
                              .duration = 10,
                              .attributes = one,
                              .dropped_attributes = 2,
                              .payload_format = TEXT("text"),
                              .payload = TEXT("payload"),
                              .samples = {&sample, 1}};
    assert_true(
        vector_push(arena, &batch->attributes, name) &&
        vector_push(arena, &batch->attributes, size) &&
        vector_push(arena, &batch->mappings, mapping) &&
        vector_push(arena, &batch->functions, function) &&
        vector_push(arena, &batch->locations, (struct location){1, 20, {&line, 1}, one}) &&
        vector_push(arena, &batch->stacks, (struct stack){{frames, 2}}) &&
        vector_push(arena, &batch->links, (struct link){TEXT("trace"), TEXT("span")}) &&
        vector_push(arena, &batch->resources, (struct resource){one, 1, TEXT("url"), TEXT("e")}) &&
        vector_push(arena, &batch->scopes,
                    (struct scope){TEXT("n"), TEXT("v"), TEXT("u"), one, 4}) &&
        vector_push(arena, &batch->profiles, profile) &&
        vector_push(arena, &batch->profiles, profile));
}

static void assert_hash(struct hash hash, const char *expected)
{
    char found[33];
    snprintf(found, sizeof(found), "%016" PRIx64 "%016" PRIx64, hash.high, hash.low);
    assert_string_equal(found, expected);
}

static void hashes_are_those_of_format_1(void **state)
{
    (void)state;
    SCOPED(arena_deinit) struct arena arena = {0};
    struct batch batch;
    struct digest digest = {.batch = &batch};
    assert_null(batch_init(&batch, &arena));
    fill(&batch);
    assert_null(digest_dictionary(&digest));
    assert_null(digest_profiles(&digest));

    assert_hash(digest.hashes[ENTRY_STRING].items[1], "bdf87d2f49bfaf1ca334a995bbcedf7b");
    assert_hash(digest.hashes[ENTRY_ATTRIBUTE].items[1], "d5c5ee6394447d4fce857b39a55a8954");
    assert_hash(digest.hashes[ENTRY_ATTRIBUTE].items[2], "0264c740106682aac471d7692a062f9f");
    assert_hash(digest.hashes[ENTRY_SET].items[0], "a94a24c7b3c3ce7f5d975508454b296f");
    assert_hash(digest.hashes[ENTRY_MAPPING].items[1], "bfe046c7f2e93dc3de3640e2a3133702");
    assert_hash(digest.hashes[ENTRY_FUNCTION].items[1], "3a271e192884e6f1bfc698d69c571880");
    assert_hash(digest.hashes[ENTRY_LOCATION].items[1], "d32488786ff41f36eb92def420794017");
    assert_hash(digest.hashes[ENTRY_STACK].items[1], "5bac55aedf1c78a7090b77cec34a6282");
    assert_hash(digest.hashes[ENTRY_SCOPE].items[1], "1823fd41ffdb1155abfe79d5b3ac232e");
    assert_hash(digest.hashes[ENTRY_RESOURCE].items[1], "cbd3644755580868c40df2ca777ff9a2");
    assert_hash(digest.profiles.items[0].series, "f61449ca38596c63436af608dfc73e4f");
    assert_hash(digest.profiles.items[0].fingerprint, "a8c1b4e4fcfc29c40f0679369c998618");
    assert_hash(digest.profiles.items[1].fingerprint, "a123e8bb49f6114652a3d3369c998618");
    assert_hash(digest_key(digest.profiles.items[0].fingerprint),
                "5b7c383dfb811e6e68c895cde4533455");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(hashes_are_those_of_format_1)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
