/* The functions in a file's symbol table, its MiniDebugInfo and its dynamic symbols. */
#pragma once

#include "symbols/elf/elf_file.h"

struct symbol {
    uint64_t address, end;
    const char *name;
    uint32_t order;
    bool sized;
};

struct symbol_table {
    VECTOR(struct symbol) symbols; /* by address, one for each */
};

/* The table lasts as long as the file and its arena. */
MUST_CHECK struct error *symbol_table_read(const struct elf_file *file, struct symbol_table *table);

/* The mangled name of the function that holds the address, or NULL. */
const char *symbol_table_find(const struct symbol_table *table, uint64_t address);
