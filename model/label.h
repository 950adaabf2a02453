/* Attributes as pairs of text. */
#pragma once

#include "base/text.h"

struct label {
    struct text key, value;
};

struct labels {
    const struct label *items;
    size_t count;
};
