/* Why a binary's frames have no names, and what would give them some. */
#pragma once

#include "storage/reader.h"

struct advice {
    const char *reason;
    const char *command; /* for a shell; NULL if none can help */
};

/* `binary` and `build_id` are as the profile has them. The command names the store with `option`
 * ("--db" or "--server") and `value`, unless `option` is NULL. */
MUST_CHECK struct error *symbols_advise(struct reader *reader, struct text binary,
                                        struct text build_id, const char *option, const char *value,
                                        struct arena *arena, struct advice *advice);
