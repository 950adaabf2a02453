/* Some formats weigh a stack with a fraction, and a profile holds whole numbers. */
#pragma once

#include "model/origin.h"

#define WEIGHTS_MAX_DECIMALS 6

/* What to multiply weights of up to so many decimals by. `origin` gives their type and unit, and is
 * changed to those of the products: time becomes nanoseconds, as do samples that have a period.
 * Memory becomes bytes. Other counts are multiplied by a power of ten, with a warning. */
int64_t weights_scale(struct batch *batch, struct origin *origin, int decimals);
