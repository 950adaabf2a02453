/* Copies what is intact of a damaged store's history, which no sample could build again. Its
 * summaries refer to the dictionary by id, so each is encoded anew. */
#pragma once

#include "storage/read/reader.h"
#include "storage/store.h"

struct history_salvage {
    struct reader *reader;
    struct store *store;
    /* The new store's first profile that history does not stand for, or 0 if it stands for none. */
    uint64_t horizon;
    void (*on_loss)(void *context, const char *loss);
    void *context;
};

MUST_CHECK struct error *salvage_history(const struct history_salvage *salvage);
