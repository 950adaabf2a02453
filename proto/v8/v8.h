/* V8's CPU profiles (.cpuprofile) and sampled heap profiles (.heapprofile), as Node.js, Deno and
 * Chrome's DevTools write them. */
#pragma once

#include "proto/builder/builder.h"
#include "proto/json/document.h"

bool v8_is_profile(const struct json_node *root);
/* Adds its profiles, and finishes the builder. */
MUST_CHECK struct error *v8_decode(struct builder *builder, const struct json_node *root);
