/* Reads ELF files in a child process with limits on time and memory, so that no file can crash or
 * stall its caller. The child is this program, run again; it starts when first needed.
 *
 *     SCOPED(inspector_stop) struct inspector inspector = {.limits = limits};
 */
#pragma once

#include "symbols/build_ids.h"
#include "symbols/code_layout.h"

#include <sys/types.h>

/* The child runs `profstore symbols INSPECTOR_VERB`, which must call inspector_main. */
#define INSPECTOR_VERB "inspector"

/* What a file can tell, from worst to best. The store keeps these numbers. */
enum symbol_quality {
    QUALITY_NONE = 0,
    QUALITY_DYNAMIC_SYMBOLS = 1,
    QUALITY_MINI_DEBUG_INFO = 2,
    QUALITY_SYMBOL_TABLE = 3,
    QUALITY_PARTIAL_DWARF = 4, /* it refers to a supplement that is not at hand */
    QUALITY_DWARF = 5,
};

/* "DWARF", "symbol table" and so on. */
const char *symbol_quality_name(enum symbol_quality quality);

struct elf_summary {
    struct build_ids ids;
    char supplement[GNU_ID_SIZE]; /* the id of the file into which dwz moved shared DWARF */
    uint32_t quality;
    struct code_layout layout; /* a supplement has no segments */
};

struct named_frame {
    uint32_t name, system_name, file; /* offsets into `strings`; 0 is the empty string */
    uint32_t line, column, start_line;
};

/* An address's frames: the innermost first, and none if it has no name. */
struct frame_run {
    uint32_t first, count;
};

struct address_names {
    const struct frame_run *runs; /* one for each address */
    const struct named_frame *frames;
    const char *strings;
};

struct inspector_limits {
    int64_t time; /* for one call */
    uint64_t memory;
};

struct inspector {
    struct inspector_limits limits;
    const atomic_bool *cancelled; /* may be NULL; once true, calls end with ERROR_CANCELLED */
    pid_t child;
    int socket;
};

/* Ends the child. The inspector may be used again. */
void inspector_stop(struct inspector *inspector);

/* ERROR_UNSUPPORTED if the file is not a program, a library or their debug file, and ERROR_INVALID
 * if it is a damaged one. Only a `thorough` look unpacks the debug sections to check them. */
MUST_CHECK struct error *inspector_summarize(struct inspector *inspector, const char *path,
                                             bool thorough, struct elf_summary *summary);

struct name_source {
    const char *path;
    const char *gnu, *htlhash; /* as it was summarized: a file that has been replaced is refused */
    const char *supplement;    /* a path, or empty */
};

/* Names ELF virtual addresses, which ascend. */
MUST_CHECK struct error *inspector_name(struct inspector *inspector,
                                        const struct name_source *source, const uint64_t *addresses,
                                        size_t count, struct arena *arena,
                                        struct address_names *names);

/* Answers calls until the parent hangs up. */
_Noreturn void inspector_main(void);
