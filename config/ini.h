/* Files of `name = value` lines. Sections only group lines for the eye. */
#pragma once

#include "base/text.h"

typedef struct error *ini_visit_fn(void *context, struct text name, struct text value);

/* Calls `visit` for each line, without its comment and without quotes around the value.
 * An error names the file and the line, and never repeats the line, which may hold a token. */
MUST_CHECK struct error *ini_read(const char *path, ini_visit_fn *visit, void *context);
