#include "symbols/elf/symbol_table.h"

#include "base/buffer.h"

#include <lzma.h>

static struct error *read_section(const struct elf_file *file, Elf_Scn *section,
                                  const GElf_Shdr *header, struct symbol_table *table)
{
    Elf_Data *data = elf_getdata(section, NULL);
    if (!data)
        return elf_malformed("symbol table", elf_errmsg(-1));
    uint64_t thumb_bit = file->header.e_machine == EM_ARM ? 1 : 0;
    bool has_locals = false;
    GElf_Sym entry;
    for (int i = 0; gelf_getsym(data, i, &entry); i++) {
        int type = GELF_ST_TYPE(entry.st_info);
        if ((type != STT_FUNC && type != STT_GNU_IFUNC) || entry.st_shndx == SHN_UNDEF)
            continue;
        struct symbol symbol = {
            .address = entry.st_value & ~thumb_bit,
            .name = elf_strptr(file->elf, header->sh_link, entry.st_name),
            .order = table->symbols.count,
            .sized = entry.st_size,
        };
        if (!symbol.name)
            return elf_malformed("symbol names", elf_errmsg(-1));
        symbol.end = symbol.address + entry.st_size;

        /* Assembly often gives no size. Such a function ends where the next begins, but only a
         * table that still has its local symbols, which come first, shows where that is. */
        has_locals |= GELF_ST_BIND(entry.st_info) == STB_LOCAL;
        GElf_Shdr home;
        if (!symbol.sized && has_locals &&
            gelf_getshdr(elf_getscn(file->elf, entry.st_shndx), &home))
            symbol.end = home.sh_addr + home.sh_size;
        if (*symbol.name && symbol.end > symbol.address &&
            !vector_push(file->arena, &table->symbols, symbol))
            return arena_error(file->arena);
    }
    return NULL;
}

static struct error *read_sections(const struct elf_file *file, GElf_Word type,
                                   struct symbol_table *table)
{
    struct error *err;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; elf_file_next_section(file, &section, &header);)
        if (header.sh_type == type && (err = read_section(file, section, &header, table)))
            return err;
    return NULL;
}

/* MiniDebugInfo is an ELF file, compressed with xz, of the symbols that .dynsym lacks. */
static struct error *read_mini_debug_info(const struct elf_file *file, struct text packed,
                                          struct symbol_table *table)
{
    struct buffer contents = {.arena = file->arena};
    SCOPED(lzma_end) lzma_stream stream = {.next_in = (void *)packed.data, .avail_in = packed.size};
    lzma_ret status = lzma_stream_decoder(&stream, UINT64_MAX, 0);
    while (status == LZMA_OK) {
        if (!stream.avail_out) {
            stream.avail_out = 64 * KIB;
            if (!(stream.next_out = (uint8_t *)buffer_extend(&contents, stream.avail_out)))
                return buffer_error(&contents);
        }
        status = lzma_code(&stream, LZMA_FINISH);
    }
    if (status != LZMA_STREAM_END)
        return elf_malformed(".gnu_debugdata", "invalid xz data");

    /* The names point into `contents`, and so outlive `inner`. */
    SCOPED(elf_file_close) struct elf_file inner = {0};
    struct error *err =
        elf_file_from_memory(&inner, file->arena, (struct text){contents.data, stream.total_out});
    if (!err)
        return read_sections(&inner, SHT_SYMTAB, table);
    error_destroy(err);
    return elf_malformed(".gnu_debugdata", "no valid ELF file in it");
}

/* Of several names for one address, the last in this order wins, as in LLVM's tools. */
static int compare_symbols(const void *first, const void *second)
{
    const struct symbol *a = first, *b = second;
    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    if (a->sized != b->sized)
        return a->sized - b->sized;
    if (a->end != b->end)
        return a->end < b->end ? -1 : 1;
    return a->order < b->order ? -1 : 1;
}

struct error *symbol_table_read(const struct elf_file *file, struct symbol_table *table)
{
    struct error *err;
    struct text packed = elf_file_section(file, ".gnu_debugdata");
    if ((packed.size && (err = read_mini_debug_info(file, packed, table))) ||
        (err = read_sections(file, SHT_DYNSYM, table)) ||
        (err = read_sections(file, SHT_SYMTAB, table)))
        return err;

    vector_sort(&table->symbols, compare_symbols);
    struct symbol *symbols = table->symbols.items;
    size_t kept = 0;
    for (size_t i = 0; i < table->symbols.count; i++) {
        if (i + 1 < table->symbols.count && symbols[i + 1].address == symbols[i].address)
            continue;
        bool is_label = !symbols[i].sized && kept && symbols[kept - 1].sized &&
                        symbols[i].address < symbols[kept - 1].end;
        if (!is_label)
            symbols[kept++] = symbols[i];
    }
    table->symbols.count = kept;
    return NULL;
}

const char *symbol_table_find(const struct symbol_table *table, uint64_t address)
{
    size_t low = 0, high = table->symbols.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (table->symbols.items[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    const struct symbol *symbol = low ? &table->symbols.items[low - 1] : NULL;
    return symbol && address < symbol->end ? symbol->name : NULL;
}
