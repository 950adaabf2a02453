/* Points in time as options give them. */
#pragma once

#include "base/text.h"

/* now, -15m, now-1h, 2 days ago, Unix time, or what parse_time (base/units.h) takes. */
MUST_CHECK struct error *parse_moment(struct text text, int64_t now, int64_t *time);
