/* The names derived from untidy senders' data. The views and the query engine agree because the
 * writer stores what these functions return. */
#pragma once

#include "model/measure.h"

/* Derived names are cut to this many bytes. They are as sent, so they need mending. */
#define MEANING_MAX_NAME 1024

/* Never empty. `room` may be used to hold it. */
struct text service_name_of(const struct batch *batch, struct indices resource, char room[32]);
/* These are empty if the attributes do not say. */
struct text host_name_of(const struct batch *batch, struct indices resource);
struct text executable_name_of(const struct batch *batch, struct indices attributes);
struct text thread_name_of(const struct batch *batch, struct indices attributes);

struct text binary_name_of(const struct batch *batch, const struct mapping *mapping);

#define BUILD_ID_KEY(kind) "process.executable.build_id." kind
/* The id that a binary is shown and exported with: GNU's, else Go's, else the eBPF profiler's, as
 * in the view `mappings`. Empty if there is none. Its `data` is NULL if the batch's arena failed.
 */
struct text build_id_of(const struct batch *batch, const struct mapping *mapping);

/* Whether a file of this base name is a shared library or the kernel, and so no program's own. */
bool is_library_name(struct text file);

/* The string that names a function: its name, else its system name. */
uint32_t function_name_of(const struct batch *batch, const struct function *function);
/* Appends the mended name of the frame that is line `line` of a location (0 if it has none): the
 * function's name, else its system name, else `binary+0xADDRESS`. */
void frame_name_append(struct buffer *name, const struct batch *batch,
                       const struct location *location, size_t line);
