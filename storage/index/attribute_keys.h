/* The keys of a batch's attributes, as the indexes file them. */
#pragma once

#include "model/batch.h"
#include "model/search/key.h"

/* Its `data` is NULL on failure. */
MUST_CHECK static inline struct text attribute_key(const struct batch *batch, uint32_t attribute,
                                                   struct arena *arena)
{
    struct text key = batch_string(batch, batch->attributes.items[attribute].key);
    return !key.size ? TEXT("") : text_is_clean(key) ? key : text_mend(arena, key);
}
