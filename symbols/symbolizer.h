/* Gives stored native frames their names, from the ELF files that it is given or told where to
 * find. It keeps files in a folder beside the store, whose name ends in "-symbols". docs/symbols.md
 * describes what users see. Any thread may call it; calls wait for each other. */
#pragma once

#include "config/options.h"
#include "storage/store.h"
#include "symbols/inspector.h"

struct symbolizer;

typedef struct error *store_task_fn(struct store *store, void *context);

/* What the symbolizer works in: a server, or a command that holds the store. */
struct symbolizer_host {
    const struct options *options; /* must outlive it */
    const char *path;              /* of the store */
    struct budget *budget;         /* may be NULL */
    const atomic_bool *stopping;   /* ends long work with ERROR_CANCELLED */
    /* Runs a task on the store and waits for it. If NULL, `writer` is the store. */
    struct error *(*write)(void *writer, store_task_fn *task, void *context);
    void *writer;
};

struct inspector_limits symbolizer_limits(const struct options *options);

/* ERROR_USAGE if a folder or a URL in the options is wrong. */
MUST_CHECK struct error *symbolizer_create(const struct symbolizer_host *host,
                                           struct symbolizer **symbolizer);
/* Accepts NULL. */
void symbolizer_destroy(struct symbolizer *symbolizer);

struct symbols_added {
    struct elf_summary summary;
    bool known; /* the store had this very file */
    size_t named;
};

/* Keeps a copy of an open file, and returns when the stored locations have its names. A file that
 * cannot be read is refused, with the errors of inspector_summarize. */
MUST_CHECK struct error *symbolizer_add(struct symbolizer *symbolizer, int descriptor,
                                        struct symbols_added *added);

/* Names the locations that are new, from the files that are known. */
MUST_CHECK struct error *symbolizer_catch_up(struct symbolizer *symbolizer);

/* A round of a server's background work: looks at the folders, catches up, and asks debuginfod.
 * One thread calls it, again after `*delay`. */
MUST_CHECK struct error *symbolizer_work(struct symbolizer *symbolizer, int64_t *delay);

/* Since it was created. */
struct symbolizer_stats {
    _Atomic uint64_t named;     /* locations */
    _Atomic uint64_t bad_files; /* failures to read one */
    _Atomic uint64_t downloads, failed_lookups;
};

const struct symbolizer_stats *symbolizer_stats(const struct symbolizer *symbolizer);
