/* Names the files of profilers that are not read, with the command that converts each. Private to
 * this folder. Both functions give an ERROR_INVALID, or NULL for a file that they do not know. */
#pragma once

#include "proto/json/document.h"

MUST_CHECK struct error *foreign_by_start(struct text start, bool is_text);
MUST_CHECK struct error *foreign_by_members(const struct json_node *root);
