#include "tests/suites/fuzz/fuzz.h"

#include "server/pyroscope/ingest.h"
#include "server/pyroscope/spelling.h"
#include "server/pyroscope/type_id.h"

/* A type's id must read back the same. */
static struct error *check_type_id(struct arena *arena, struct text text)
{
    struct type_id first, second;
    struct error *err = type_id_parse(arena, text, &first);
    if (err || (err = type_id_parse(arena, first.labels[TYPE_WHOLE_ID], &second)))
        return err;
    for (int i = 0; i < TYPE_LABEL_COUNT; i++)
        assert(text_equal(first.labels[i], second.labels[i]));
    return NULL;
}

/* The input is a line for each field of an /ingest call, and then its body. */
struct error *fuzz(struct arena *arena, struct text input)
{
    struct ingest_call call = {.aggregation = TEXT("sum")};
    struct text *fields[] = {&call.name,        &call.format, &call.from,     &call.until,
                             &call.sample_rate, &call.units,  &call.spy_name, &call.form_type};
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
        *fields[i] = text_cut(&input, '\n');

    char id[PROFILE_ID_SIZE];
    assert(!spelled_id(call.spy_name, sizeof(id), id) || call.spy_name.size >= 2 * sizeof(id));
    error_destroy(check_type_id(arena, call.spy_name));

    struct batch batch;
    struct error *err;
    if ((err = batch_init(&batch, arena)) ||
        (err = ingest_decode(&call, input, FUZZ_LIMIT, &batch)))
        return err;
    return fuzz_check_batch(&batch);
}
