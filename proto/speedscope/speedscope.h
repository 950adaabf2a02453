/* speedscope's own JSON, sampled and evented, as py-spy, rbspy, pyinstrument and dotnet-trace write
 * it. */
#pragma once

#include "proto/builder/builder.h"
#include "proto/json/document.h"

bool speedscope_is_file(const struct json_node *root);
/* Adds a profile for each unit, and finishes the builder. The name of each of the file's profiles,
 * usually a thread's, becomes the sample attribute `name_key`. */
MUST_CHECK struct error *speedscope_decode(struct builder *builder, const struct json_node *root,
                                           const char *name_key);
