#include "symbols/code_layout.h"

static const struct segment *segments_end(const struct code_layout *layout)
{
    return layout->segments + MIN(layout->count, LAYOUT_MAX_SEGMENTS);
}

bool code_layout_is_exact(const struct code_layout *layout)
{
    for (const struct segment *segment = layout->segments; segment < segments_end(layout);
         segment++)
        if (segment->offset_source != OFFSET_EXACT)
            return false;
    return true;
}

static bool is_code(const struct code_layout *layout, uint64_t address)
{
    for (const struct segment *segment = layout->segments; segment < segments_end(layout);
         segment++)
        if (address - segment->address < segment->size)
            return true;
    return false;
}

/* A loader maps a segment's pages, so a mapping that ends with them confirms an inferred offset. */
static bool ends_with(const struct placement *placement, const struct segment *segment)
{
    uint64_t mapped_end = placement->offset + (placement->limit - placement->start);
    uint64_t end = segment->offset + segment->size;
    for (uint64_t page = 4 * KIB; page <= 64 * KIB; page *= 4)
        if (mapped_end == (end + page - 1) / page * page && placement->start % page == 0)
            return true;
    return mapped_end == end;
}

static bool through_file_offset(const struct code_layout *layout, const struct placement *placement,
                                uint64_t address, uint64_t *elf_address)
{
    uint64_t offset = address - placement->start + placement->offset;
    for (const struct segment *segment = layout->segments; segment < segments_end(layout);
         segment++) {
        if (segment->offset_source == OFFSET_UNKNOWN || offset - segment->offset >= segment->size)
            continue;
        *elf_address = offset - segment->offset + segment->address;
        /* Linkers that leave the offset equal to the address leave nothing to get wrong. */
        return segment->offset_source == OFFSET_EXACT || ends_with(placement, segment) ||
               (segment->offset == segment->address && segment->offset == placement->offset);
    }
    return false;
}

bool code_layout_translate(const struct code_layout *layout, const struct placement *placement,
                           uint64_t address, uint64_t *elf_address)
{
    /* A kernel is moved at boot, by an amount that no profile records. */
    if (address > INT64_MAX)
        return false;
    bool has_range = placement->start || placement->offset ||
                     (placement->limit && placement->limit != UINT64_MAX);
    if ((layout->fixed || placement->from_ebpf || !has_range) && is_code(layout, address)) {
        *elf_address = address;
        return true;
    }
    return !layout->fixed && has_range && address >= placement->start &&
           address < placement->limit &&
           through_file_offset(layout, placement, address, elf_address);
}
