#include "tests/suites/fuzz/fuzz.h"

#include "proto/import/importer.h"

struct error *fuzz(struct arena *arena, struct text input)
{
    struct label service = {TEXT("service.name"), TEXT("api")};
    struct origin origin = {.resource = {&service, 1}, .time = 1, .period = MILLISECOND};
    FILE *file = fmemopen((void *)input.data, input.size, "rb");
    assert(file);
    struct importer *importer;
    struct error *err = importer_create(file, &origin, FUZZ_LIMIT, arena->budget, &importer);
    for (bool found = true; found && !err;) {
        struct batch batch;
        if (!(err = importer_next(importer, arena, &batch, &found)) && found)
            err = fuzz_check_batch(&batch);
    }
    importer_destroy(importer);
    fclose(file);
    return err;
}
