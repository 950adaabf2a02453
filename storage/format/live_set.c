#include "storage/format/live_set.h"

#include "base/file.h"

#include <errno.h>
#include <unistd.h>

/* This many neighbouring pages of a kind fill a block of the file. */
#define PAGES_A_BLOCK 8
/* With its share of the map, and of the steps by which both grow. */
#define BYTES_A_PAGE (sizeof(struct mark_page) * 2 + 4 * sizeof(struct map_entry))

void live_set_init(struct live_set *live, struct live_set_options options)
{
    *live = (struct live_set){.options = options};
}

void live_set_clear(struct live_set *live)
{
    if (live->has_file)
        close(live->file);
    arena_deinit(&live->arena);
    live_set_init(live, live->options);
}

static uint64_t place_of(enum entry_kind kind, uint64_t id)
{
    uint64_t number = id >> MARK_PAGE_BITS;
    return (number / PAGES_A_BLOCK * ENTRY_KINDS + kind) * PAGES_A_BLOCK + number % PAGES_A_BLOCK;
}

static uint64_t *word_of(struct mark_page *page, uint64_t id)
{
    return &page->words[id % (1 << MARK_PAGE_BITS) / 64];
}

/* What was never written reads as zeros. NULL on failure. */
static struct mark_page *peek(struct live_set *live, uint64_t place)
{
    struct mark_page *page = &live->peeked;
    if (live->has_peeked && page->place == place)
        return page;
    *page = (struct mark_page){.place = place};
    live->has_peeked = !live->has_file || pread(live->file, page->words, sizeof(page->words),
                                                (off_t)(place * sizeof(page->words))) >= 0;
    if (!live->has_peeked)
        live->read_errno = errno;
    return live->has_peeked ? page : NULL;
}

/* If the disk has no room, the pages just stay in memory: a collection may be what makes room. */
static void write_pages(struct live_set *live)
{
    struct error *err =
        live->has_file ? NULL : file_open_temporary(live->options.beside, &live->file);
    live->has_file = !err;
    live->has_peeked = false;
    error_destroy(err);
    vector_each (page, &live->pages)
        if (!live->has_file ||
            pwrite(live->file, page->words, sizeof(page->words),
                   (off_t)(page->place * sizeof(page->words))) != sizeof(page->words))
            return;
    arena_deinit(&live->arena);
    live->by_place = (struct map){0};
    memset(&live->pages, 0, sizeof(live->pages));
}

static struct error *take_page(struct live_set *live, uint64_t place, uint32_t *index)
{
    size_t most = live->options.memory / BYTES_A_PAGE + 1;
    if (live->options.memory && live->pages.count && live->pages.count % most == 0)
        write_pages(live);
    const struct mark_page *page = peek(live, place);
    if (!page)
        return live_set_check(live);
    *index = (uint32_t)live->pages.count;
    if (!vector_reserve(&live->arena, &live->pages, 1) ||
        !map_put(&live->arena, &live->by_place, map_key(place, 0), *index))
        return error_no_memory();
    live->pages.items[live->pages.count++] = *page;
    return NULL;
}

struct error *live_set_add(struct live_set *live, enum entry_kind kind, uint64_t id)
{
    uint64_t place = place_of(kind, id);
    uint32_t index = map_get(&live->by_place, map_key(place, 0));
    struct error *err = index == MAP_ABSENT ? take_page(live, place, &index) : NULL;
    if (err)
        return err;
    uint64_t *word = word_of(&live->pages.items[index], id);
    live->count += !(*word >> id % 64 & 1);
    *word |= (uint64_t)1 << id % 64;
    return NULL;
}

bool live_set_has(struct live_set *live, enum entry_kind kind, uint64_t id)
{
    uint64_t place = place_of(kind, id);
    uint32_t index = map_get(&live->by_place, map_key(place, 0));
    if (index == MAP_ABSENT && !live->has_file)
        return false;
    struct mark_page *page = index == MAP_ABSENT ? peek(live, place) : &live->pages.items[index];
    return page && *word_of(page, id) >> id % 64 & 1;
}

struct error *live_set_check(struct live_set *live)
{
    if (!live->read_errno)
        return NULL;
    errno = live->read_errno;
    live->read_errno = 0;
    return error_from_errno("cannot read the temporary file of live entries");
}
