#include "symbols/elf/elf_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#define NT_GO_BUILD_ID 4

struct error *elf_malformed(const char *part, const char *detail)
{
    return error_new(ERROR_INVALID, "the file is malformed: %s: %s", part,
                     detail ? detail : "invalid data");
}

static struct error *check_extent(const struct elf_file *file, const char *part, uint64_t offset,
                                  uint64_t size)
{
    if (offset <= file->contents.size && size <= file->contents.size - offset)
        return NULL;
    return error_new(ERROR_INVALID, "the file is truncated: it ends at byte %zu, before its %s",
                     file->contents.size, part);
}

/* libelf takes a file that has lost its tail for one with no sections. */
static struct error *check_headers(struct elf_file *file)
{
    struct error *err;
    GElf_Ehdr *elf = &file->header;
    file->contents.data = file->elf ? elf_rawfile(file->elf, &file->contents.size) : NULL;
    if (file->contents.data && !text_starts_with(file->contents, ELFMAG))
        return error_new(ERROR_UNSUPPORTED, "not an ELF file");
    if (!file->contents.data || !gelf_getehdr(file->elf, elf))
        return error_new(ERROR_INVALID, "the file is truncated or malformed: no valid ELF header");
    if ((err = check_extent(file, "program headers", elf->e_phoff,
                            (uint64_t)elf->e_phnum * elf->e_phentsize)) ||
        (err = check_extent(file, "section headers", elf->e_shoff,
                            (uint64_t)elf->e_shnum * elf->e_shentsize)))
        return err;
    if (elf_getshdrstrndx(file->elf, &file->section_names))
        return elf_malformed("section headers", elf_errmsg(-1));

    GElf_Shdr header;
    for (Elf_Scn *section = NULL; elf_file_next_section(file, &section, &header);) {
        if (header.sh_type != SHT_NOBITS &&
            (err = check_extent(file, "sections do", header.sh_offset, header.sh_size)))
            return err;
        if (!elf_file_section_name(file, &header))
            return elf_malformed("section names", elf_errmsg(-1));
    }
    return NULL;
}

struct error *elf_file_open(struct elf_file *file, struct arena *arena, const char *path)
{
    SCOPED(close_descriptor) int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    if (descriptor < 0 || fstat(descriptor, &status))
        return error_from_errno("cannot open the file");
    if (!S_ISREG(status.st_mode) || !status.st_size)
        return error_new(ERROR_UNSUPPORTED, "not an ELF file");
    *file = (struct elf_file){.arena = arena, .elf = elf_begin(descriptor, ELF_C_READ_MMAP, NULL)};
    struct error *err = check_headers(file);
    if (!err)
        elf_cntl(file->elf, ELF_C_FDDONE);
    return err;
}

struct error *elf_file_from_memory(struct elf_file *file, struct arena *arena, struct text contents)
{
    *file =
        (struct elf_file){.arena = arena, .elf = elf_memory((char *)contents.data, contents.size)};
    return check_headers(file);
}

void elf_file_close(struct elf_file *file)
{
    elf_end(file->elf);
    file->elf = NULL;
}

bool elf_file_next_section(const struct elf_file *file, Elf_Scn **section, GElf_Shdr *header)
{
    *section = elf_nextscn(file->elf, *section);
    return *section && gelf_getshdr(*section, header);
}

const char *elf_file_section_name(const struct elf_file *file, const GElf_Shdr *header)
{
    return elf_strptr(file->elf, file->section_names, header->sh_name);
}

struct text elf_file_section(const struct elf_file *file, const char *name)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; elf_file_next_section(file, &section, &header);)
        if (header.sh_type != SHT_NOBITS && !strcmp(elf_file_section_name(file, &header), name))
            return (struct text){file->contents.data + header.sh_offset, header.sh_size};
    return (struct text){0};
}

bool elf_file_has_dwarf(const struct elf_file *file)
{
    return elf_file_section(file, ".debug_info").size ||
           elf_file_section(file, ".zdebug_info").size;
}

static void read_notes(Elf_Data *notes, struct build_ids *ids)
{
    GElf_Nhdr note;
    size_t name_at, value_at;
    for (size_t at = 0; notes && (at = gelf_getnote(notes, at, &note, &name_at, &value_at));) {
        const char *name = (char *)notes->d_buf + name_at;
        struct text owner = {name, strnlen(name, note.n_namesz)};
        struct text value = {(char *)notes->d_buf + value_at, note.n_descsz};
        if (note.n_type == NT_GNU_BUILD_ID && text_is(owner, "GNU"))
            gnu_id_from_bytes(value, ids->gnu);
        else if (note.n_type == NT_GO_BUILD_ID && text_is(owner, "Go"))
            go_id_from_text(value, ids->go);
    }
}

/* objcopy empties the segments of a debug file, and their offsets go too. Linkers put each segment
 * at the first offset after the one before that agrees with its address, modulo the alignment. A
 * writable segment ends that chain, since its size in the file is lost. */
static void read_segments(const struct elf_file *file, struct elf_summary *summary)
{
    struct code_layout *layout = &summary->layout;
    layout->fixed = file->header.e_type == ET_EXEC;
    uint64_t end = 0;
    bool chained = true;
    GElf_Phdr header;
    for (int i = 0; gelf_getphdr(file->elf, i, &header); i++) {
        if (header.p_type == PT_NOTE && !file->header.e_shnum)
            read_notes(elf_getdata_rawchunk(file->elf, header.p_offset, header.p_filesz,
                                            header.p_align == 8 ? ELF_T_NHDR8 : ELF_T_NHDR),
                       &summary->ids);
        if (header.p_type != PT_LOAD)
            continue;
        struct segment segment = {header.p_vaddr, header.p_memsz, header.p_offset, OFFSET_EXACT};
        if (header.p_filesz != header.p_memsz) {
            segment.offset = end + (header.p_vaddr - end) % MAX(header.p_align, 1);
            segment.offset_source = chained ? OFFSET_INFERRED : OFFSET_UNKNOWN;
        }
        end = segment.offset + segment.size;
        chained &= !(header.p_flags & PF_W);
        if (header.p_flags & PF_X && layout->count < LAYOUT_MAX_SEGMENTS)
            layout->segments[layout->count++] = segment;
    }
}

struct error *elf_file_summarize(const struct elf_file *file, struct elf_summary *summary)
{
    *summary = (struct elf_summary){0};
    bool has_code = false;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; elf_file_next_section(file, &section, &header);) {
        has_code |= header.sh_flags & SHF_EXECINSTR;
        if (header.sh_type == SHT_NOTE)
            read_notes(elf_getdata(section, NULL), &summary->ids);
        else if (header.sh_type == SHT_SYMTAB)
            summary->quality = QUALITY_SYMBOL_TABLE;
        else if (header.sh_type == SHT_DYNSYM)
            summary->quality = MAX(summary->quality, QUALITY_DYNAMIC_SYMBOLS);
    }
    if (elf_file_section(file, ".gnu_debugdata").size)
        summary->quality = MAX(summary->quality, QUALITY_MINI_DEBUG_INFO);
    if (elf_file_has_dwarf(file))
        summary->quality = QUALITY_DWARF;

    struct text link = elf_file_section(file, ".gnu_debugaltlink");
    text_cut(&link, '\0'); /* a path, which is not followed */
    gnu_id_from_bytes(link, summary->supplement);
    htlhash_from_contents(file->contents, summary->ids.htlhash);

    if (file->header.e_type == ET_EXEC || file->header.e_type == ET_DYN)
        read_segments(file, summary);
    if (summary->layout.count)
        return NULL;
    summary->quality = QUALITY_DWARF; /* as a supplement, which has no code */
    if (!has_code && *summary->ids.gnu && elf_file_section(file, ".debug_str").size)
        return NULL;
    return error_new(ERROR_UNSUPPORTED, "not a program, a shared library or the debug file of one");
}
