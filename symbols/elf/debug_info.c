/* Looking addresses up one by one reads the same entries again and again. Instead, each compilation
 * unit that holds any of the sorted addresses is walked once. A function claims the addresses in
 * its ranges, and each call inlined into it takes over its own, which leaves every address with its
 * innermost scope. */
#include "symbols/elf/debug_info.h"

#include "symbols/elf/debug_sections.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#define MAX_NESTING 1024
/* libdw keeps each line table that it has read, until it is closed. */
#define ROWS_PER_OPENING 250000

/* What an address has instead of an index into `scopes`. */
#define OUTSIDE_UNIT UINT32_MAX
#define NO_SCOPE (UINT32_MAX - 1)

struct position {
    uint32_t file, line, column;
};

/* A function, or a call that was inlined. */
struct code_scope {
    Dwarf_Die die;
    uint32_t caller; /* NO_SCOPE for a function */
    bool described;  /* the rest is filled in */
    struct named_frame function;
    struct position call;
};

struct walk {
    struct findings *findings;
    const struct symbol_table *symbols;
    uint64_t code_start;
    uint32_t *owners; /* for each address */
    size_t rows;      /* of line tables, that libdw holds */

    /* Of the current unit: */
    Dwarf_Die unit;
    const unsigned char *unit_end;
    u32_vector members; /* its addresses */
    size_t unclaimed;
    bool everywhere; /* also in types and other functions, where lambdas may be defined */
    VECTOR(struct code_scope) scopes;
    uint64_t discarded_end;
    Dwarf_Files *files;
    struct map paths; /* from libdw's pointer to an offset in `strings` */
    const char *failure;
};

static void fail(struct walk *walk, const char *reason)
{
    if (!walk->failure)
        walk->failure = reason ? reason : "invalid data";
}

/* Gives `to` those addresses in the entry's ranges that `from` has, and says how many. */
static size_t hand_over(struct walk *walk, Dwarf_Die *die, uint32_t from, uint32_t to)
{
    struct findings *findings = walk->findings;
    size_t moved = 0;
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
        /* Code that the linker discarded seems to be at address 0, and may reach over real code. */
        if (start < walk->code_start) {
            walk->discarded_end = MAX(walk->discarded_end, end);
            continue;
        }
        for (size_t i = findings_first_at(findings, start);
             i < findings->count && findings->addresses[i] < end; i++) {
            if (walk->owners[i] != from || findings->runs[i].count)
                continue;
            if (from == OUTSIDE_UNIT && !vector_push(findings->arena, &walk->members, i))
                return moved;
            walk->owners[i] = to;
            moved++;
        }
    }
    return moved;
}

/* Returns the new scope, or NO_SCOPE if none of the addresses is in it. */
static uint32_t claim(struct walk *walk, Dwarf_Die *die, uint32_t caller)
{
    if (!vector_reserve(walk->findings->arena, &walk->scopes, 1))
        return NO_SCOPE;
    size_t claimed = hand_over(walk, die, caller, walk->scopes.count);
    if (!claimed)
        return NO_SCOPE;
    if (caller == NO_SCOPE)
        walk->unclaimed -= claimed;
    walk->scopes.items[walk->scopes.count] = (struct code_scope){.die = *die, .caller = caller};
    return walk->scopes.count++;
}

/* Whether there may be code among the entry's children. If so, sets the scope that they are in. */
static bool enter(struct walk *walk, Dwarf_Die *die, uint32_t *scope)
{
    switch (dwarf_tag(die)) {
    case DW_TAG_subprogram:
        if (dwarf_hasattr(die, DW_AT_declaration))
            return false;
        *scope = claim(walk, die, NO_SCOPE);
        return *scope != NO_SCOPE || walk->everywhere;
    case DW_TAG_inlined_subroutine:
        return *scope != NO_SCOPE && (*scope = claim(walk, die, *scope)) != NO_SCOPE;
    case DW_TAG_lexical_block:
    case DW_TAG_try_block:
    case DW_TAG_catch_block:
    case DW_TAG_namespace:
    case DW_TAG_module:
        return true;
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
    case DW_TAG_enumeration_type: /* Rust's have methods */
        return walk->everywhere;
    default:
        return false;
    }
}

/* Returns where the parent's children end, which saves libdw from reading them again to find the
 * parent's sibling. NULL if it has none, or the walk is over. */
static unsigned char *walk_children(struct walk *walk, Dwarf_Die *parent, uint32_t scope, int depth)
{
    if (depth > MAX_NESTING)
        fail(walk, "entries are nested too deeply");
    Dwarf_Die die;
    int status = dwarf_child(parent, &die);
    while (!status && !walk->failure) {
        if (!walk->unclaimed && scope == NO_SCOPE && depth == 0)
            return NULL;
        uint32_t inner = scope;
        unsigned char *end =
            enter(walk, &die, &inner) ? walk_children(walk, &die, inner, depth + 1) : NULL;
        Dwarf_Die next = {.addr = end, .cu = die.cu};
        if (!end)
            status = dwarf_siblingof(&die, &next);
        unsigned char *at = next.addr;
        if (status < 0 || !at || at >= walk->unit_end)
            break;
        if (!*at)
            return at + 1;
        die = next;
    }
    if (status < 0)
        fail(walk, dwarf_errmsg(-1));
    return NULL;
}

static const char *string_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static uint32_t number_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number) ? 0 : number;
}

static uint32_t full_path(struct walk *walk, const char *path)
{
    struct findings *findings = walk->findings;
    uint32_t *offset =
        path ? map_slot(findings->arena, &walk->paths, map_key((uintptr_t)path, 0)) : NULL;
    if (!offset)
        return 0;
    if (*offset == MAP_ABSENT) {
        /* libdw has already put the unit's folder before some paths, and that may be relative. */
        const char *folder = string_of(&walk->unit, DW_AT_comp_dir);
        if (folder && *folder && *path != '/' &&
            !(text_starts_with(text_of(path), folder) && path[strlen(folder)] == '/'))
            path = arena_printf(findings->arena, "%s/%s", folder, path);
        *offset = findings_string(findings, text_of(path));
    }
    return *offset;
}

static const struct code_scope *describe(struct walk *walk, uint32_t index)
{
    struct code_scope *scope = &walk->scopes.items[index];
    if (scope->described)
        return scope;
    scope->described = true;
    Dwarf_Die *die = &scope->die;
    const char *name;
    if ((name = string_of(die, DW_AT_linkage_name)) ||
        (name = string_of(die, DW_AT_MIPS_linkage_name)) || (name = string_of(die, DW_AT_name)))
        scope->function = findings_function(walk->findings, name);
    scope->function.start_line = number_of(die, DW_AT_decl_line);
    if (scope->caller != NO_SCOPE) {
        const char *path = dwarf_filesrc(walk->files, number_of(die, DW_AT_call_file), NULL, NULL);
        scope->call = (struct position){
            .file = dwarf_hasattr(die, DW_AT_call_file) ? full_path(walk, path) : 0,
            .line = number_of(die, DW_AT_call_line),
            .column = number_of(die, DW_AT_call_column),
        };
    }
    return scope;
}

static struct position position_of(struct walk *walk, uint64_t address)
{
    /* libdw sorts the rows of discarded code in among those of the code that it seems to cover. */
    Dwarf_Line *row = address < walk->discarded_end ? NULL : dwarf_getsrc_die(&walk->unit, address);
    int line, column;
    if (!row || dwarf_lineno(row, &line) || dwarf_linecol(row, &column))
        return (struct position){0};
    return (struct position){full_path(walk, dwarf_linesrc(row, NULL, NULL)), line, column};
}

static void add_frame(struct walk *walk, size_t address, struct named_frame frame,
                      struct position position)
{
    frame.file = position.file;
    frame.line = position.line;
    frame.column = position.column;
    findings_add_frame(walk->findings, address, frame);
}

static void name_address(struct walk *walk, size_t index)
{
    uint64_t address = walk->findings->addresses[index];
    const char *symbol = symbol_table_find(walk->symbols, address);
    struct position position = position_of(walk, address);
    struct named_frame function = {0};
    for (uint32_t owner = walk->owners[index]; owner != NO_SCOPE;) {
        const struct code_scope *scope = describe(walk, owner);
        owner = scope->caller;
        if (owner == NO_SCOPE) {
            function = scope->function;
            break;
        }
        /* Without its supplement, a file lacks some names. */
        if (scope->function.name)
            add_frame(walk, index, scope->function, position);
        position = scope->call;
    }
    /* DWARF often has only the bare name of a function that is static, or was built with -g1. */
    if (symbol) {
        uint32_t start_line = function.start_line;
        function = findings_function(walk->findings, symbol);
        function.start_line = start_line;
    }
    if (function.name)
        add_frame(walk, index, function, position);
    else
        walk->findings->runs[index].count = 0;
}

static void name_unit(struct walk *walk)
{
    walk->members.count = walk->scopes.count = 0;
    walk->discarded_end = 0;
    if (!(walk->unclaimed = hand_over(walk, &walk->unit, OUTSIDE_UNIT, NO_SCOPE)))
        return;
    walk->files = NULL;
    Dwarf_Lines *lines;
    size_t rows = 0;
    if (dwarf_hasattr(&walk->unit, DW_AT_stmt_list) &&
        (dwarf_getsrclines(&walk->unit, &lines, &rows) ||
         dwarf_getsrcfiles(&walk->unit, &walk->files, NULL)))
        fail(walk, dwarf_errmsg(-1));
    walk->rows += rows;
    /* Types are most of a unit, and seldom hold code. */
    for (int round = 0; round < 2 && walk->unclaimed; round++) {
        walk->everywhere = round;
        walk_children(walk, &walk->unit, NO_SCOPE, 0);
    }
    vector_each (member, &walk->members) {
        name_address(walk, *member);
        walk->owners[*member] = OUTSIDE_UNIT;
    }
    map_clear(walk->findings->arena, &walk->paths);
}

static uint64_t code_start_of(const struct elf_file *file)
{
    uint64_t start = UINT64_MAX;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; elf_file_next_section(file, &section, &header);)
        if (header.sh_flags & SHF_EXECINSTR)
            start = MIN(start, header.sh_addr);
    return start;
}

static void end_dwarf(Dwarf **dwarf)
{
    dwarf_end(*dwarf);
}

/* Goes on from the unit at `*at`, and leaves there the next one to do, or 0 after the last. */
static struct error *name_units(struct walk *walk, Elf *elf, Dwarf *shared, Dwarf_Off *at)
{
    SCOPED(end_dwarf) Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
    if (!dwarf)
        return elf_malformed("DWARF", dwarf_errmsg(-1));
    if (shared)
        dwarf_setalt(dwarf, shared);
    for (walk->rows = 0; walk->rows < ROWS_PER_OPENING;) {
        Dwarf_Off next;
        size_t header_size;
        int status = dwarf_nextcu(dwarf, *at, &next, &header_size, NULL, NULL, NULL);
        if (status > 0) {
            *at = 0;
            break;
        }
        if (status || !dwarf_offdie(dwarf, *at + header_size, &walk->unit) ||
            dwarf_tag(&walk->unit) == DW_TAG_invalid)
            return elf_malformed("DWARF", dwarf_errmsg(-1));
        walk->unit_end = (unsigned char *)walk->unit.addr + (next - *at - header_size);
        name_unit(walk);
        if (walk->failure)
            return elf_malformed("DWARF", walk->failure);
        *at = next;
    }
    return NULL;
}

struct error *debug_info_name(const struct elf_file *file, const struct elf_file *supplement,
                              const struct symbol_table *symbols, struct findings *findings)
{
    struct error *err;
    if (!elf_file_has_dwarf(file))
        return NULL;
    if ((err = debug_sections_unpack(file)) ||
        (supplement && (err = debug_sections_unpack(supplement))))
        return err;
    struct walk walk = {
        .findings = findings,
        .symbols = symbols,
        .code_start = code_start_of(file),
        .owners = arena_array(findings->arena, findings->count, sizeof(*walk.owners)),
    };
    if (!walk.owners)
        return arena_error(findings->arena);
    for (size_t i = 0; i < findings->count; i++)
        walk.owners[i] = OUTSIDE_UNIT;

    SCOPED(end_dwarf)
    Dwarf *shared = supplement ? dwarf_begin_elf(supplement->elf, DWARF_C_READ, NULL) : NULL;
    Dwarf_Off at = 0;
    do
        err = name_units(&walk, file->elf, shared, &at);
    while (!err && at);
    return err;
}
