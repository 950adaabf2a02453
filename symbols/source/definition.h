/* Where a function is defined in a source file, judged by its name alone, in any language. */
#pragma once

#include "base/text.h"

/* The last line, up to `line`, that has the function's own name as a word; 0 if there is none. */
int64_t definition_find(struct text contents, struct text function, int64_t line);
/* False if the file has fewer lines, or does not name the function before this one. */
bool definition_may_be_in(struct text contents, struct text function, int64_t line);
