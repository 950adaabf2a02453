#pragma once

#include "model/digest.h"
#include "storage/hash_index/hash_index.h"
#include "storage/read/batch_reader.h"

/* The hash of a stored entry. `digest` is of the batch reader's batch. */
MUST_CHECK struct error *hash_stored(struct batch_reader *batch_reader, struct digest *digest,
                                     enum entry_kind kind, uint64_t id, struct hash *hash);

/* Works out again, from their rows, the hashes of the entries that are in no run. */
MUST_CHECK struct error *hash_index_rebuild(struct hash_index *hash_index);
