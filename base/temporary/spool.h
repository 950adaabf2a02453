/* Bytes that are appended and then read, and move to a temporary file once they are many. */
#pragma once

#include "base/buffer.h"

struct spool_options {
    struct budget *budget;
    size_t memory;      /* the bytes that it holds before it starts a file */
    const char *beside; /* as in file_open_temporary */
};

struct spool {
    struct spool_options options;
    struct arena arena;
    int file;                  /* or -1 */
    uint64_t written, checked; /* bytes in the file: now, and when the disk was last looked at */
    struct buffer tail;        /* what follows them: append to it, and then call spool_settle */
};

/* It must stay in place. */
void spool_init(struct spool *spool, struct spool_options options);
/* Also accepts a zeroed one. */
void spool_deinit(struct spool *spool);

/* Reports a failure to append, and writes the tail out if it is long. */
MUST_CHECK struct error *spool_settle(struct spool *spool);

static inline uint64_t spool_size(const struct spool *spool)
{
    return spool->written + spool->tail.size;
}

/* The bytes must be within its size. */
MUST_CHECK struct error *spool_read(const struct spool *spool, uint64_t offset, char *bytes,
                                    size_t size);
