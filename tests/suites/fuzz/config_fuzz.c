#include "tests/suites/fuzz/fuzz.h"

#include "config/options.h"

#include <sys/mman.h>
#include <unistd.h>

static const struct option_set accepted = {.groups = ~0U};

/* Whatever was accepted must be readable. */
static void read_all(const struct options *options)
{
    for (enum option_id id = OPTION_NONE + 1; id < OPTION_COUNT; id++) {
        assert(!options_given(options, id) || options_text(options, id));
        options_integer(options, id);
    }
}

static struct error *as_file(struct arena *arena, struct text input)
{
    SCOPED(close_descriptor) int file = memfd_create("config", 0);
    ssize_t written = write(file, input.data, input.size);
    assert(written == (ssize_t)input.size);
    char path[32];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", file);

    struct options options = options_in(arena, &accepted);
    struct error *err = options_set(&options, TEXT("config"), text_of(path));
    if (!err && !(err = options_load_settings(&options)))
        read_all(&options);
    return err;
}

static struct error *as_arguments(struct arena *arena, struct text lines)
{
    VECTOR(char *) arguments = {0};
    while (lines.size) {
        char *argument = (char *)text_copy(arena, text_cut(&lines, '\n')).data;
        if (!argument || !vector_push(arena, &arguments, argument))
            return arena_error(arena);
    }
    if (!vector_push(arena, &arguments, NULL))
        return arena_error(arena);
    struct options options = options_in(arena, &accepted);
    struct error *err = options_parse(&options, arguments.items);
    if (!err)
        read_all(&options);
    return err;
}

struct error *fuzz(struct arena *arena, struct text input)
{
    return text_starts_with(input, "-") ? as_arguments(arena, input) : as_file(arena, input);
}
