/* Headers by which an OTLP sender states what its profiles lack, on either port. */
#pragma once

#include "model/batch.h"

/* Zeroed states nothing. It points into the headers. */
struct sender_headers {
    struct text service, temporality;
};

/* Ignores other headers. ERROR_INVALID for a wrong value, or for two that differ. */
MUST_CHECK struct error *sender_headers_add(struct sender_headers *headers, struct text name,
                                            struct text value);
/* Fills in the profiles that do not say these things themselves. */
MUST_CHECK struct error *sender_headers_apply(const struct sender_headers *headers,
                                              struct batch *batch);
