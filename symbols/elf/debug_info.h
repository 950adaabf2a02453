/* Functions, inlined frames, files and lines from DWARF. */
#pragma once

#include "symbols/elf/findings.h"
#include "symbols/elf/symbol_table.h"

/* Adds the frames of each address that the file's DWARF covers. `supplement` may be NULL. */
MUST_CHECK struct error *debug_info_name(const struct elf_file *file,
                                         const struct elf_file *supplement,
                                         const struct symbol_table *symbols,
                                         struct findings *findings);
