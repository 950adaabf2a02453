/* What upkeep asks of the summarizer: the samples that it wants to drop, once history has them. */
#pragma once

#include "base/base.h"

struct store_handover {
    uint64_t below; /* the parts below this id */
    bool is_urgent; /* they cannot wait for the rest of their chunk */
    bool is_near;   /* there is a size limit, so it may become urgent at any moment */
};
