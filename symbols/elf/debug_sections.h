/* Readies a file's DWARF for libdw, which would inflate every section with zlib, needed or not,
 * and knows nothing of zstd. */
#pragma once

#include "symbols/elf/elf_file.h"

/* Unpacks the sections that naming reads into the file's arena, and hides the others. */
MUST_CHECK struct error *debug_sections_unpack(const struct elf_file *file);
