#include "model/excerpt.h"

bool excerpt_name_original(struct batch *batch, struct profile *profile, struct hash fingerprint)
{
    struct text older = batch_find_string(batch, profile->attributes, ATTRIBUTE_ORIGINAL);
    struct text own =
        text_to_hex(batch->arena, (struct text){(const char *)&fingerprint, sizeof(fingerprint)});
    const char *list = own.data ? arena_printf(batch->arena, "%s%s%.*s", own.data,
                                               older.size ? "," : "", TEXT_ARGS(older))
                                : NULL;
    return list &&
           (!older.size ||
            batch_remove_attribute(batch, &profile->attributes, ATTRIBUTE_ORIGINAL)) &&
           batch_append_attribute(batch, &profile->attributes, TEXT(ATTRIBUTE_ORIGINAL),
                                  value_of_string(text_of(list)));
}

size_t excerpt_originals(const struct batch *batch, const struct profile *profile,
                         struct hash fingerprints[EXCERPT_MAX_ORIGINALS])
{
    size_t count = 0;
    struct text list = batch_find_string(batch, profile->attributes, ATTRIBUTE_ORIGINAL);
    while (list.size && count < EXCERPT_MAX_ORIGINALS) {
        struct text hex = text_cut(&list, ',');
        count += hex.size == 2 * sizeof(*fingerprints) && text_from_hex(hex, &fingerprints[count]);
    }
    return count;
}

bool excerpt_has_later_names(const struct batch *batch, const struct profile *profile,
                             bool (*was_named)(void *context, uint32_t location), void *context)
{
    vector_each (sample, &profile->samples)
        vector_each (location, &batch->stacks.items[sample->stack].locations)
            if (was_named(context, *location))
                return true;
    return false;
}
