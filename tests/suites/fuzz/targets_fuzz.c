#include "tests/suites/fuzz/fuzz.h"

#include "server/scrape/file_sd.h"

/* Lists of targets to scrape, and the value of --scrape. */
struct error *fuzz(struct arena *arena, struct text input)
{
    struct target typed;
    const char *text = text_copy(arena, input).data;
    error_destroy(text ? target_parse(arena, text, &typed) : NULL);

    SCOPED(target_list_deinit) struct target_list list = {0};
    struct error *err = file_sd_parse(input, &list);
    assert(list.targets.count <= MIN(input.size, MOST_TARGETS));
    vector_each (target, &list.targets) {
        struct target copy;
        assert(text_starts_with(text_of(target->program.url.scheme), "http"));
        if (target_copy(arena, target, &copy))
            assert(hash_equal(target_hash(&copy), target_hash(target)));
    }
    return err;
}
