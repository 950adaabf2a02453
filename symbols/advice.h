/* Why a binary's frames have no names, and what would give them some. */
#pragma once

#include "storage/read/reader.h"

/* How a command names the store. */
struct store_address {
    const char *option; /* "--db" or "--server" */
    const char *value;  /* NULL leaves the option out */
};

struct advice {
    const char *reason;
    const char *command; /* for a shell; NULL if none can help */
};

/* `binary` and `build_id` are as the profile has them. */
MUST_CHECK struct error *symbols_advise(struct reader *reader, struct text binary,
                                        struct text build_id, struct store_address store,
                                        struct arena *arena, struct advice *advice);
