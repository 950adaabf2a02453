/* Runs yajl's parser on memory from an arena. */
#pragma once

#include "base/text.h"

#include <yajl/yajl_parse.h>

/* Skips a byte-order mark, and takes any bytes in strings. The error is one of syntax or of memory:
 * a callback that stops the parser keeps its own reason. */
MUST_CHECK struct error *json_parse(struct arena *arena, const yajl_callbacks *callbacks,
                                    void *context, struct text json);
