/* An ELF file whose headers have been checked against its size. */
#pragma once

#include "symbols/inspector.h"

#include <gelf.h>

struct elf_file {
    struct arena *arena;
    Elf *elf;
    GElf_Ehdr header;
    struct text contents;
    size_t section_names;
};

/* Closing suits a zeroed file, and one that failed to open. */
MUST_CHECK struct error *elf_file_open(struct elf_file *file, struct arena *arena,
                                       const char *path);
/* `contents` must outlive the file. */
MUST_CHECK struct error *elf_file_from_memory(struct elf_file *file, struct arena *arena,
                                              struct text contents);
void elf_file_close(struct elf_file *file);

/* Steps to the next section, or from NULL to the first. False at the end. */
bool elf_file_next_section(const struct elf_file *file, Elf_Scn **section, GElf_Shdr *header);
const char *elf_file_section_name(const struct elf_file *file, const GElf_Shdr *header);
/* The bytes of a section as they are in the file. Empty if it is absent, or was stripped. */
struct text elf_file_section(const struct elf_file *file, const char *name);

bool elf_file_has_dwarf(const struct elf_file *file);
MUST_CHECK struct error *elf_file_summarize(const struct elf_file *file,
                                            struct elf_summary *summary);

/* An error about a damaged file. */
MUST_CHECK struct error *elf_malformed(const char *part, const char *detail);
