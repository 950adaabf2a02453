/* Text files as editors save them. */
#pragma once

#include "base/text.h"

static inline struct text without_byte_order_mark(struct text text)
{
    size_t size = text_starts_with(text, "\xef\xbb\xbf") ? 3 : 0;
    return size ? (struct text){text.data + size, text.size - size} : text;
}
