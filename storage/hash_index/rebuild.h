#pragma once

#include "storage/hash_index/hash_index.h"

/* Works out again, from their rows, the hashes of the entries that are in no run. */
MUST_CHECK struct error *hash_index_rebuild(struct hash_index *hash_index);
