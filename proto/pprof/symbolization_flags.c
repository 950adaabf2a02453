/* The attributes that say how far a profile is symbolized. */
#include "proto/pprof/pprof.h"

#include "proto/pprof/keys.h"

const char *const pprof_detail_keys[DETAIL_COUNT] = {
    "pprof.mapping.has_functions",
    "pprof.mapping.has_filenames",
    "pprof.mapping.has_line_numbers",
    "pprof.mapping.has_inline_frames",
};

unsigned pprof_details_of(const struct batch *batch, const struct location *location)
{
    unsigned details = (unsigned)(location->lines.count > 1) << DETAIL_INLINE_FRAMES;
    vector_each (line, &location->lines) {
        const struct function *function = &batch->functions.items[line->function];
        if (batch_string(batch, function->name).size ||
            batch_string(batch, function->system_name).size)
            details |= 1 << DETAIL_FUNCTIONS;
        if (batch_string(batch, function->filename).size)
            details |= 1 << DETAIL_FILENAMES;
        if (line->line)
            details |= 1 << DETAIL_LINE_NUMBERS;
    }
    return details;
}

/* Lists of attributes are shared, so this makes a new one. False on failure. */
static bool claim_details(struct batch *batch, struct indices *attributes, unsigned details)
{
    for (enum detail detail = 0; detail < DETAIL_COUNT; detail++) {
        const char *key = pprof_detail_keys[detail];
        if (details >> detail & 1 && !value_is_true(batch_find(batch, *attributes, key)) &&
            !(batch_remove_attribute(batch, attributes, key) &&
              batch_append_attribute(batch, attributes, text_of(key), value_of_boolean(true))))
            return false;
    }
    return true;
}

struct error *pprof_note_names(struct batch *batch,
                               bool (*was_named)(void *context, uint32_t location), void *context)
{
    uint8_t *details = arena_array(batch->arena, batch->mappings.count, sizeof(*details));
    bool ok = details;
    for (uint32_t i = 0; ok && i < batch->locations.count; i++) {
        struct location *location = &batch->locations.items[i];
        if (!was_named(context, i))
            continue;
        details[location->mapping] |= pprof_details_of(batch, location);
        /* The flag describes the sender's symbols, which no longer apply. pprof's symbolizer clears
         * it too. */
        ok = batch_remove_attribute(batch, &location->attributes, KEY_IS_FOLDED);
    }
    for (size_t i = 0; ok && i < batch->mappings.count; i++)
        ok = claim_details(batch, &batch->mappings.items[i].attributes, details[i]);
    return ok ? NULL : arena_error(batch->arena);
}
