/* Stores batches from the command line: through a server (client.h), or else in the file. */
#pragma once

#include "cli/client.h"

/* Zeroed is closed. */
struct submitter {
    struct client *client;
    struct store *store;
    struct symbolizer *symbolizer; /* with `store` */
    const char *path;              /* the same */
    uint64_t samples;              /* that were written to `store` */
};

struct submit_outcome {
    size_t stored, duplicates, rejected; /* profiles; `rejected` includes the batch's own */
    const char *message; /* in the batch's arena: why one was rejected, else a warning, or NULL */
};

/* Creates the file if need be. */
MUST_CHECK struct error *submitter_open(struct submitter *submitter, const struct options *options);
/* Without a server, first names the new locations from the files that the store knows. */
void submitter_close(struct submitter *submitter);

/* Returns once the batch is on disk. Waits while the server is overloaded. */
MUST_CHECK struct error *submitter_send(struct submitter *submitter, struct batch *batch,
                                        struct submit_outcome *outcome);
