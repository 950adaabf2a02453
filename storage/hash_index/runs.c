#include "storage/hash_index/runs.h"

#include "base/buffer.h"

/* A stored entry leaves out the top byte of its key, which its bucket gives. */
#define MIN_BITS 8
#define HASH_BYTES 9
#define BUCKET_ENTRIES 64
#define MERGE_FAN_IN 4
/* Runs that have no filter are merged until each is this many times the size of the next. */
#define UNFILTERED_RATIO 8
#define FILTER_BITS_AN_ENTRY 12
#define LEAST_FILTER_BITS_AN_ENTRY 4
#define STORED_TAG_BITS 4
#define FILTER_TIME_AT_LOAD (700 * MILLISECOND)

static uint64_t bucket_of(const struct run *run, uint64_t key)
{
    return key >> (64 - run->bits);
}

static int64_t row_of(const struct run *run, uint64_t bucket)
{
    return (run->id << 32) + (int64_t)bucket;
}

static uint64_t id_and_tag(struct id_slot slot)
{
    return id_slot_id(slot) << STORED_TAG_BITS | id_slot_tag(slot);
}

static void encode(char *entry, unsigned width, struct id_slot slot)
{
    memcpy(entry, &slot.key, 7);
    memcpy(entry + 7, &(uint16_t){slot.rest >> 48}, 2);
    memcpy(entry + HASH_BYTES, &(uint64_t){id_and_tag(slot)}, width);
}

static struct id_slot decode(const struct run *run, uint64_t bucket, const char *entry)
{
    uint64_t key = bucket >> (run->bits - 8) << 56, value = 0;
    uint16_t high;
    memcpy(&key, entry, 7);
    memcpy(&high, entry + 7, 2);
    memcpy(&value, entry + HASH_BYTES, run->width);
    return id_slot((struct hash){key, (uint64_t)high << 48}, value % (1 << STORED_TAG_BITS),
                   value >> STORED_TAG_BITS);
}

/* A key's bits all lie in one word, so a test is one cache miss. */
static uint64_t *filter_word(const struct run *run, uint64_t key)
{
    return &run->filter[(unsigned __int128)key * run->filter_words >> 64];
}

static uint64_t filter_bits(uint64_t key)
{
    uint64_t bits = 0;
    for (int i = 0; i < 5; i++, key >>= 6)
        bits |= (uint64_t)1 << key % 64;
    return bits;
}

static void filter_add(struct run *run, const slot_vector *slots)
{
    for (size_t i = 0; run->filter && i < slots->count; i++)
        *filter_word(run, slots->items[i].key) |= filter_bits(slots->items[i].key);
}

uint64_t runs_entries(const struct runs *runs)
{
    uint64_t entries = 0;
    vector_each (run, &runs->list)
        entries += run->entries;
    return entries;
}

static void drop_filter(struct runs *runs, struct run *run)
{
    arena_release(&runs->arena, run->filter, run->filter_words * sizeof(uint64_t));
    run->filter = NULL;
    run->filter_words = run->unfiltered_buckets = 0;
}

/* A miss costs one read for each run that has no filter, whatever its size. So a run takes what it
 * needs from larger ones, and goes without if smaller ones have left too little. */
static void give_filter(struct runs *runs, struct run *run, uint64_t entries)
{
    size_t wanted = entries * FILTER_BITS_AN_ENTRY / 64 + 1, left;
    for (;;) {
        struct run *largest = NULL;
        left = runs->filter_bytes / sizeof(uint64_t);
        vector_each (other, &runs->list) {
            if (!other->filter || other->is_merging)
                continue;
            left -= MIN(left, other->filter_words);
            if (other->filter_words > (largest ? largest->filter_words : 2 * wanted))
                largest = other;
        }
        if (left / 3 * 2 >= wanted || !largest)
            break;
        drop_filter(runs, largest);
    }
    size_t words = MIN(wanted, left / 3 * 2);
    if (words * 64 > entries * LEAST_FILTER_BITS_AN_ENTRY &&
        (run->filter = arena_array(&runs->arena, words, sizeof(uint64_t))))
        run->filter_words = words;
}

uint64_t runs_unfiltered_end(const struct runs *runs)
{
    uint64_t end = 0;
    vector_each (run, &runs->list)
        if (!run->filter)
            end = MAX(end, run->locations_end);
    return end;
}

void runs_deinit(struct runs *runs)
{
    arena_deinit(&runs->arena);
}

static bool may_hold(const struct run *run, uint64_t key)
{
    uint64_t bits = filter_bits(key);
    return !run->filter || bucket_of(run, key) < run->unfiltered_buckets ||
           (*filter_word(run, key) & bits) == bits;
}

struct error *runs_find(struct runs *runs, struct hash hash, uint64_t location,
                        struct error *(*found)(void *, struct id_slot, bool *stop), void *context)
{
    vector_each (run, &runs->list)
        if (run->filter && location < run->locations_end)
            prefetch(filter_word(run, hash.low));

    char wanted[HASH_BYTES];
    encode(wanted, 0, id_slot(hash, 0, 0));
    struct error *err = NULL;
    bool stop = false;
    for (size_t i = runs->list.count; i-- && !err && !stop;) {
        const struct run *run = &runs->list.items[i];
        if (location >= run->locations_end || !may_hold(run, hash.low))
            continue;
        uint64_t bucket = bucket_of(run, hash.low);
        SCOPED(rows_deinit)
        struct rows rows = rows_start(runs->db, "SELECT entries FROM _run_buckets WHERE id = ?",
                                      "i", row_of(run, bucket));
        struct text entries = rows_next(&rows) ? rows_text(&rows, 0) : (struct text){0};
        size_t size = HASH_BYTES + run->width;
        for (size_t at = 0; at + size <= entries.size && !err && !stop; at += size)
            if (!memcmp(entries.data + at, wanted, HASH_BYTES))
                err = found(context, decode(run, bucket, entries.data + at), &stop);
        if (!err)
            err = rows_finish(&rows);
    }
    return err;
}

/* Appends the entries of the buckets from `first` up to `end`. */
static struct error *read_buckets(struct runs *runs, const struct run *run, uint64_t first,
                                  uint64_t end, struct arena *arena, slot_vector *slots)
{
    SCOPED(rows_deinit)
    struct rows rows =
        rows_start(runs->db, "SELECT id, entries FROM _run_buckets WHERE id >= ? AND id < ?", "ii",
                   row_of(run, first), row_of(run, end));
    size_t size = HASH_BYTES + run->width;
    while (rows_next(&rows)) {
        uint64_t bucket = (uint32_t)rows_integer(&rows, 0);
        struct text entries = rows_text(&rows, 1);
        for (size_t at = 0; at + size <= entries.size; at += size)
            if (!vector_push(arena, slots, decode(run, bucket, entries.data + at)))
                return error_no_memory();
    }
    return rows_finish(&rows);
}

/* Writes slots that all belong to the `count` buckets from `first` on. */
static struct error *write_buckets(struct runs *runs, struct run *run, uint64_t first, size_t count,
                                   const slot_vector *slots)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    size_t size = HASH_BYTES + run->width;
    size_t *ends = arena_array(&arena, count + 1, sizeof(*ends));
    char *entries = arena_alloc(&arena, slots->count * size);
    if (!ends || !entries)
        return error_no_memory();

    /* A counting sort: each of `ends` begins at its bucket's start, and moves to its end. */
    vector_each (slot, slots)
        ends[bucket_of(run, slot->key) - first + 1] += size;
    for (size_t i = 0; i < count; i++)
        ends[i + 1] += ends[i];
    vector_each (slot, slots) {
        size_t *end = &ends[bucket_of(run, slot->key) - first];
        encode(entries + *end, run->width, *slot);
        *end += size;
    }
    filter_add(run, slots);

    struct error *err = NULL;
    for (size_t i = 0, start = 0; i < count && !err; start = ends[i++])
        if (ends[i] > start)
            err = database_run(runs->db, "INSERT INTO _run_buckets VALUES (?, ?)", "ib",
                               row_of(run, first + i),
                               (struct text){entries + start, ends[i] - start});
    return err;
}

static struct error *save_run(struct runs *runs, const struct run *run, uint64_t entries)
{
    if (!entries)
        return database_run(runs->db, "DELETE FROM _runs WHERE id = ?", "i", run->id);
    return database_run(runs->db, "REPLACE INTO _runs VALUES (?, ?, ?, ?)", "iiii", run->id,
                        (int64_t)run->bits, (int64_t)run->width, entries);
}

/* An empty run with room for `entries`. */
static struct run plan_run(struct runs *runs, uint64_t entries, unsigned width,
                           uint64_t locations_end)
{
    struct run run = {.id = 1, .bits = MIN_BITS, .width = width, .locations_end = locations_end};
    vector_each (other, &runs->list)
        run.id = MAX(run.id, other->id + 1);
    while (entries >> run.bits >= BUCKET_ENTRIES)
        run.bits++;
    give_filter(runs, &run, entries);
    return run;
}

struct error *runs_add(struct runs *runs, const slot_vector *slots, uint64_t locations_end)
{
    if (!slots->count)
        return database_end(runs->db, NULL);
    if (!vector_reserve(&runs->arena, &runs->list, 1))
        return database_end(runs->db, error_no_memory());
    uint64_t bits = 1;
    vector_each (slot, slots)
        bits |= id_and_tag(*slot);

    struct run run =
        plan_run(runs, slots->count, 8 - (unsigned)__builtin_clzll(bits) / 8, locations_end);
    run.entries = slots->count;
    struct error *err = write_buckets(runs, &run, 0, (size_t)1 << run.bits, slots);
    if ((err = database_end(runs->db, err ? err : save_run(runs, &run, run.entries))))
        drop_filter(runs, &run);
    else
        runs->list.items[runs->list.count++] = run;
    return err;
}

void runs_mark_stale(struct runs *runs, bool stale)
{
    vector_each (run, &runs->list)
        run->is_stale = stale;
}

bool runs_are_stale(const struct runs *runs)
{
    vector_each (run, &runs->list)
        if (run->is_stale)
            return true;
    return false;
}

/* The newest runs come first. They are the smallest, and so spare the most reads for their time. */
static struct error *fill_some_of_a_filter(struct runs *runs, bool *worked)
{
    size_t count = runs->list.count;
    while (count && !runs->list.items[count - 1].unfiltered_buckets)
        count--;
    if (!(*worked = count))
        return NULL;
    struct run *run = &runs->list.items[count - 1];
    SCOPED(arena_deinit) struct arena arena = {0};
    slot_vector slots = {0};
    uint64_t end = run->unfiltered_buckets;
    uint64_t first = end - MIN(end, runs->step_entries / BUCKET_ENTRIES + 1);
    struct error *err = read_buckets(runs, run, first, end, &arena, &slots);
    if (err)
        return err;
    filter_add(run, &slots);
    run->unfiltered_buckets = first;
    return NULL;
}

struct error *runs_load(struct runs *runs, uint64_t locations_end)
{
    SCOPED(rows_deinit)
    struct rows rows = rows_start(runs->db, "SELECT id, bits, width, entries FROM _runs", "");
    while (rows_next(&rows)) {
        struct run run = {.id = rows_integer(&rows, 0),
                          .bits = (unsigned)rows_integer(&rows, 1),
                          .width = (unsigned)rows_integer(&rows, 2),
                          .entries = (uint64_t)rows_integer(&rows, 3),
                          .locations_end = locations_end};
        if (run.bits < MIN_BITS || run.bits > 32 || run.width > 6)
            return database_damaged("run", (uint64_t)run.id);
        if (!vector_push(&runs->arena, &runs->list, run))
            return error_no_memory();
    }
    vector_each (run, &runs->list) {
        give_filter(runs, run, run->entries);
        run->unfiltered_buckets = run->filter ? (uint64_t)1 << run->bits : 0;
    }
    struct error *err = rows_finish(&rows);
    int64_t deadline = clock_monotonic() + FILTER_TIME_AT_LOAD;
    for (bool worked = true; !err && worked && clock_monotonic() < deadline;)
        err = fill_some_of_a_filter(runs, &worked);
    return err;
}

/* Every new entry costs a read in each run without a filter, so those are kept few. */
static bool choose_unfiltered(struct runs *runs)
{
    vector_each (run, &runs->list)
        run->is_merging = false;
    vector_each (small, &runs->list)
        vector_each (large, &runs->list)
            if (small != large && !small->filter && !large->filter &&
                small->entries <= large->entries &&
                large->entries / UNFILTERED_RATIO < small->entries)
                return small->is_merging = large->is_merging = true;
    return false;
}

/* Sets `is_merging` on enough runs of like size, or else on a stale one. */
static bool choose_sources(struct runs *runs)
{
    for (unsigned level = MIN_BITS / 2; level <= 16; level++) {
        size_t count = 0;
        vector_each (run, &runs->list)
            count += run->is_merging = run->bits / 2 == level;
        if (count >= MERGE_FAN_IN)
            return true;
    }
    if (choose_unfiltered(runs))
        return true;
    bool chosen = false;
    vector_each (run, &runs->list)
        chosen |= run->is_merging = run->is_stale && !chosen;
    return chosen;
}

static void start_merge(struct runs *runs)
{
    uint64_t entries = 0, locations_end = 0;
    unsigned width = 0, slice_bits = 32;
    vector_each (run, &runs->list) {
        if (run->is_merging) {
            entries += run->entries;
            locations_end = MAX(locations_end, run->locations_end);
            width = MAX(width, run->width);
            slice_bits = MIN(slice_bits, run->bits);
        }
    }
    struct run output = plan_run(runs, entries, width, locations_end);
    slice_bits = MIN(slice_bits, output.bits);
    while (slice_bits && entries >> (slice_bits - 1) <= runs->step_entries)
        slice_bits--;
    runs->list.items[runs->list.count++] = output;
    runs->merge.output = output.id;
    runs->merge.slice_bits = slice_bits;
    runs->merge.slice = 0;
}

static void finish_merge(struct runs *runs)
{
    size_t kept = 0;
    vector_each (run, &runs->list) {
        if (run->entries)
            runs->list.items[kept++] = *run;
        else
            drop_filter(runs, run);
    }
    runs->list.count = kept;
    runs->merge.output = 0;
}

/* Moves the current slice. `entries` gets what each run of the list will then hold. */
static struct error *move_slice(struct runs *runs,
                                struct error *(*drop_dead)(void *, slot_vector *), void *context,
                                struct arena *arena, uint64_t *entries)
{
    struct error *err;
    slot_vector slots = {0};
    uint64_t slice = runs->merge.slice;
    bool is_last = (slice + 1) >> runs->merge.slice_bits;
    size_t output = 0;
    for (size_t i = 0; i < runs->list.count; i++) {
        const struct run *run = &runs->list.items[i];
        entries[i] = run->entries;
        if (run->id == runs->merge.output)
            output = i;
        if (!run->is_merging)
            continue;
        unsigned shift = run->bits - runs->merge.slice_bits;
        size_t before = slots.count;
        if ((err = read_buckets(runs, run, slice << shift, (slice + 1) << shift, arena, &slots)) ||
            (err = database_run(runs->db, "DELETE FROM _run_buckets WHERE id >= ? AND id < ?", "ii",
                                row_of(run, slice << shift), row_of(run, (slice + 1) << shift))))
            return err;
        entries[i] -= is_last ? entries[i] : slots.count - before;
        if ((err = save_run(runs, run, entries[i])))
            return err;
    }

    if ((err = drop_dead(context, &slots)))
        return err;

    struct run *run = &runs->list.items[output];
    unsigned shift = run->bits - runs->merge.slice_bits;
    entries[output] += slots.count;
    err = write_buckets(runs, run, slice << shift, (size_t)1 << shift, &slots);
    return err ? err : save_run(runs, run, entries[output]);
}

struct error *runs_step(struct runs *runs, struct error *(*drop_dead)(void *, slot_vector *),
                        void *context, bool *worked)
{
    struct error *err = fill_some_of_a_filter(runs, worked);
    if (err || *worked)
        return err;
    if (!runs->merge.output) {
        if (!vector_reserve(&runs->arena, &runs->list, 1))
            return error_no_memory();
        if (!choose_sources(runs))
            return NULL;
        start_merge(runs);
    }

    *worked = true;
    SCOPED(arena_deinit) struct arena arena = {0};
    uint64_t *entries = arena_array(&arena, runs->list.count, sizeof(*entries));
    if (!entries)
        return error_no_memory();
    err = database_begin(runs->db);
    if ((err = database_end(runs->db,
                            err ? err : move_slice(runs, drop_dead, context, &arena, entries))))
        return err;
    for (size_t i = 0; i < runs->list.count; i++)
        runs->list.items[i].entries = entries[i];
    if (++runs->merge.slice >> runs->merge.slice_bits)
        finish_merge(runs);
    return NULL;
}
