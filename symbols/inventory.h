/* The ELF files that are at hand: those in the kept folder, and those in the operator's. The table
 * of files is updated to match the folders. Callers hold the lock, unless it says not. */
#pragma once

#include "symbols/state.h"

/* Brings the table up to date with the kept folder, and with the operator's if `everywhere`. */
MUST_CHECK struct error *inventory_scan(struct symbolizer *symbolizer, bool everywhere,
                                        bool *changed);

/* A file on its way into the kept folder. Zeroed is closed. These need no lock. */
struct draft {
    char *path;
    FILE *file;
};

MUST_CHECK struct error *draft_open(struct draft *draft, const struct symbolizer *symbolizer);
/* Deletes it, unless it was kept. */
void draft_close(struct draft *draft);
/* Deletes those that a killed process left. */
void drafts_remove(const struct symbolizer *symbolizer);
MUST_CHECK struct error *draft_too_large(const struct symbolizer *symbolizer);

/* Syncs it, and looks at it. */
MUST_CHECK struct error *inventory_examine(struct symbolizer *symbolizer, struct draft *draft,
                                           struct elf_summary *summary);
/* Moves it to `*path`, and records it. If that very file is there already, sets `*known`. */
MUST_CHECK struct error *inventory_keep(struct symbolizer *symbolizer, struct draft *draft,
                                        const struct elf_summary *summary, struct arena *arena,
                                        const char **path, bool *known);
/* Deletes a kept file. */
MUST_CHECK struct error *inventory_discard(struct symbolizer *symbolizer, const char *path);

/* The files that serve one build. */
struct choice {
    const struct symbol_file *best; /* NULL if there is none to use */
    const char *supplement;         /* a path, or empty */
    struct code_layout layout;
    enum symbol_quality quality;
    struct text problem; /* of a better file that was set aside */
    struct text wanted;  /* the GNU id of a file that would help, or empty */
    /* Since the cursor last moved, these have become known: */
    bool fresh_names, fresh_layout;
};

/* Needs no lock. */
MUST_CHECK struct error *inventory_choose(struct database *db, const struct build_ids *ids,
                                          struct arena *arena, struct choice *choice);
