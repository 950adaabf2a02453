#include "tests/suites/fuzz/fuzz.h"

#include "proto/pprof/pprof.h"

static bool is_odd(void *context, uint32_t location)
{
    (void)context;
    return location % 2;
}

struct error *fuzz(struct arena *arena, struct text input)
{
    struct origin origin = {.ids_are_only_links = input.size % 2};
    struct batch batch;
    struct error *err;
    if ((err = batch_init(&batch, arena)) ||
        (err = pprof_decode(&batch, input, FUZZ_LIMIT, &origin)) ||
        (err = pprof_note_names(&batch, is_odd, NULL)))
        return err;
    return fuzz_check_batch(&batch);
}
