/* Java Flight Recorder files, as the JDK and async-profiler write them. docs/formats.md says which
 * events become which profiles. A file is a run of chunks, each with its own stacks and threads. */
#pragma once

#include "proto/builder/builder.h"

#define JFR_HEADER_SIZE 68
/* A file's chunk may be this many times a request's size: async-profiler's grow to 100 MB. */
#define JFR_CHUNK_LIMIT_FACTOR 4

bool jfr_has_magic(struct text data);
/* The size of the chunk that starts with `header`, which has JFR_HEADER_SIZE bytes unless the file
 * ends sooner. */
MUST_CHECK struct error *jfr_chunk_size(struct text header, size_t *size);

struct jfr_reader;

/* NULL on failure. A reader takes the chunks of one file in turn, since later ones may leave out
 * the settings. */
MUST_CHECK struct jfr_reader *jfr_reader_create(struct arena *arena);
/* `data` is one whole chunk. It and `arena` must last until the chunk has been read. */
MUST_CHECK struct error *jfr_open(struct jfr_reader *reader, struct arena *arena, struct text data);
/* Adds the profiles of the chunk's next stretch of time, and sets `*more` unless it was the last.
 * Most chunks have one; a long one is cut so that each fits a request. */
MUST_CHECK struct error *jfr_read(struct jfr_reader *reader, struct builder *builder, bool *more);

/* What Pyroscope's Java agent and Alloy send: adds all of `data`'s chunks, under Pyroscope's types.
 * `labels` is the agent's LabelsSnapshot message, or empty. `period` stands in where the recording
 * gives none. */
MUST_CHECK struct error *jfr_read_upload(struct builder *builder, struct text data,
                                         struct text labels, int64_t period);
