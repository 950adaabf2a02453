#include "query/source/set_aliases.h"

static bool widen(struct arena *arena, struct set_aliases *aliases)
{
    if (!vector_reserve(arena, &aliases->wide, aliases->narrow.count))
        return false;
    vector_each (cell, &aliases->narrow)
        aliases->wide.items[aliases->wide.count++] = *cell;
    vector_release(arena, &aliases->narrow);
    return true;
}

bool set_aliases_add(struct arena *arena, struct set_aliases *aliases, uint64_t set, uint32_t class)
{
    if (class == aliases->first_sets.count && (!vector_push(arena, &aliases->first_sets, set) ||
                                               (class == UINT8_MAX && !widen(arena, aliases))))
        return false;
    uint32_t page = numbering_add(arena, &aliases->pages, set >> aliases->page_bits);
    size_t end = ((size_t)page + 1) << aliases->page_bits,
           at = set_aliases_cell(aliases, page, set);
    if (page == ID_ABSENT || !(aliases->wide.count ? vector_extend(arena, &aliases->wide, end)
                                                   : vector_extend(arena, &aliases->narrow, end)))
        return false;
    if (aliases->wide.count)
        aliases->wide.items[at] = class + 1;
    else
        aliases->narrow.items[at] = (uint8_t)(class + 1);
    return true;
}
