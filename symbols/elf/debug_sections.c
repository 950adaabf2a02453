#include "symbols/elf/debug_sections.h"

#include <libdeflate.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

static bool is_needed(const char *name)
{
    static const char *const needed[] = {
        ".debug_abbrev", ".debug_addr",     ".debug_info", ".debug_line",        ".debug_line_str",
        ".debug_ranges", ".debug_rnglists", ".debug_str",  ".debug_str_offsets",
    };
    for (size_t i = 0; i < ARRAY_SIZE(needed); i++)
        if (!strcmp(name, needed[i]))
            return true;
    return false;
}

static bool decompress(GElf_Word method, struct text packed, void *out, size_t size)
{
    if (method == ELFCOMPRESS_ZSTD)
        return ZSTD_decompress(out, size, packed.data, packed.size) == size;
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    bool done = inflater && method == ELFCOMPRESS_ZLIB &&
                !libdeflate_zlib_decompress(inflater, packed.data, packed.size, out, size, NULL);
    libdeflate_free_decompressor(inflater);
    return done;
}

/* Takes the whole pages among these bytes out of memory. */
static void drop_pages(struct text bytes)
{
    size_t page = getpagesize(), skip = -(uintptr_t)bytes.data % page;
    if (bytes.size > skip)
        madvise((char *)bytes.data + skip, (bytes.size - skip) / page * page, MADV_DONTNEED);
}

static struct error *unpack(const struct elf_file *file, Elf_Scn *section, GElf_Shdr *header,
                            const char *name)
{
    GElf_Chdr compression;
    if (!gelf_getchdr(section, &compression))
        return elf_malformed(name, elf_errmsg(-1));
    size_t skip = gelf_fsize(file->elf, ELF_T_CHDR, 1, EV_CURRENT);
    struct text packed = {file->contents.data + header->sh_offset + skip, header->sh_size - skip};
    void *contents = arena_alloc(file->arena, compression.ch_size);
    if (!contents)
        return arena_error(file->arena);
    if (!decompress(compression.ch_type, packed, contents, compression.ch_size))
        return elf_malformed(name, "invalid compressed data");
    drop_pages(packed);

    /* Which of the two libdw reads depends on its version. */
    Elf_Data *views[] = {elf_rawdata(section, NULL), elf_getdata(section, NULL)};
    for (size_t i = 0; i < ARRAY_SIZE(views); i++) {
        if (!views[i])
            return elf_malformed(name, elf_errmsg(-1));
        views[i]->d_buf = contents;
        views[i]->d_size = compression.ch_size;
        views[i]->d_type = ELF_T_BYTE;
    }
    header->sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
    return NULL;
}

struct error *debug_sections_unpack(const struct elf_file *file)
{
    struct error *err;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; elf_file_next_section(file, &section, &header);) {
        const char *name = elf_file_section_name(file, &header);
        if (!text_starts_with(text_of(name), ".debug_") || header.sh_type == SHT_NOBITS)
            continue;
        if (!is_needed(name))
            header.sh_type = SHT_NOBITS;
        else if (header.sh_flags & SHF_COMPRESSED && (err = unpack(file, section, &header, name)))
            return err;
        if (!gelf_update_shdr(section, &header))
            return elf_malformed(name, elf_errmsg(-1));
    }
    return NULL;
}
