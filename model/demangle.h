/* C++ and Rust symbols as their source code spells them. */
#pragma once

#include "base/buffer.h"

/* The demangler takes stack in proportion to the square of a symbol's size at worst. Up to this
 * size, no sender's symbol can overflow a thread's. */
#define DEMANGLE_SAFE_SIZE KIB
/* Templates can expand to gigabytes, so a name is cut here. */
#define DEMANGLE_LONGEST_NAME (16 * KIB)

/* Appends the name of `symbol`. False, with nothing appended, if that is not mangled. */
bool demangle_append(struct buffer *name, const char *symbol);
