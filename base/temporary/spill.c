/* An entry is three varints and some bytes: how much of the last key it keeps, how many bytes it
 * adds, its value in zigzag form, and those bytes. */
#include "base/temporary/spill.h"

#define MAX_HEADER 30
#define READ_SIZE (16 * KIB)
/* More runs than this are first merged into fewer, so that reading takes 2 MiB of buffers. */
#define MAX_MERGED_RUNS 128

struct spill_cursor {
    const struct spill *spill;
    struct spill_run unread;
    struct buffer key;
    int64_t value;
    size_t at, size; /* in `bytes` */
    char bytes[READ_SIZE];
};

void spill_init(struct spill *spill, struct spool_options options)
{
    *spill = (struct spill){.last_key.arena = &spill->spool.arena};
    spool_init(&spill->spool, options);
}

void spill_deinit(struct spill *spill)
{
    spool_deinit(&spill->spool);
    *spill = (struct spill){0};
}

static char *put_varint(char *at, uint64_t number)
{
    for (; number > 0x7f; number >>= 7)
        *at++ = (char)(number | 0x80);
    *at++ = (char)number;
    return at;
}

static uint64_t get_varint(struct spill_cursor *cursor)
{
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64 && cursor->at < cursor->size; shift += 7) {
        uint8_t byte = (uint8_t)cursor->bytes[cursor->at++];
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            break;
    }
    return number;
}

/* Whether `b` comes before `a`, given how much they share. */
static inline bool follows(const struct buffer *a, struct text b, size_t shared)
{
    return shared < a->size &&
           (shared == b.size || (uint8_t)b.data[shared] < (uint8_t)a->data[shared]);
}

static inline struct text text_in(const struct buffer *buffer)
{
    return (struct text){buffer->data, buffer->size};
}

/* The same as buffer_append, for the few bytes that most entries have. */
static inline void append(struct buffer *buffer, const char *data, size_t size)
{
    if (size > 16 || buffer->capacity - buffer->size <= size) {
        buffer_append(buffer, data, size);
        return;
    }
    char *end = buffer->data + buffer->size;
    buffer->size += size;
    while (size--)
        *end++ = *data++;
}

static bool start_run(struct spill *spill)
{
    uint64_t end = spool_size(&spill->spool);
    spill->last_key.size = 0;
    spill->is_in_run = true;
    return vector_push(&spill->spool.arena, &spill->runs, (struct spill_run){end, end});
}

struct error *spill_add(struct spill *spill, struct text key, int64_t value)
{
    struct buffer *last = &spill->last_key, *tail = &spill->spool.tail;
    size_t shared = text_shared_size(text_in(last), key);
    if (!spill->is_in_run || follows(last, key, shared)) {
        if (!start_run(spill))
            return arena_error(&spill->spool.arena);
        shared = 0;
    }
    char header[MAX_HEADER], *end = put_varint(put_varint(header, shared), key.size - shared);
    end = put_varint(end, (uint64_t)value << 1 ^ (uint64_t)(value >> 63));
    append(tail, header, (size_t)(end - header));
    last->size = shared;
    if (key.size > shared) {
        append(tail, key.data + shared, key.size - shared);
        append(last, key.data + shared, key.size - shared);
    }
    vector_last(&spill->runs)->end = spool_size(&spill->spool);
    return last->failed ? buffer_error(last) : spool_settle(&spill->spool);
}

size_t spill_end_run(struct spill *spill)
{
    spill->is_in_run = false;
    return spill->runs.count;
}

/* Moves what is left of the cursor's bytes to the front, and reads on. */
static struct error *refill(struct spill_cursor *cursor)
{
    struct spill_run *unread = &cursor->unread;
    size_t left = cursor->size - cursor->at;
    size_t size = MIN(READ_SIZE - left, unread->end - unread->start);
    memmove(cursor->bytes, cursor->bytes + cursor->at, left);
    cursor->at = 0;
    cursor->size = left + size;
    unread->start += size;
    return spool_read(&cursor->spill->spool, unread->start - size, cursor->bytes + left, size);
}

static bool has_more(const struct spill_cursor *cursor)
{
    return cursor->at < cursor->size || cursor->unread.start < cursor->unread.end;
}

static struct error *read_entry(struct spill_cursor *cursor)
{
    struct error *err;
    if (cursor->size - cursor->at < MAX_HEADER && (err = refill(cursor)))
        return err;
    uint64_t shared = get_varint(cursor), added = get_varint(cursor), zigzag = get_varint(cursor);
    cursor->value = (int64_t)(zigzag >> 1 ^ -(zigzag & 1));
    cursor->key.size = MIN(shared, cursor->key.size);
    while (added && has_more(cursor)) {
        if (cursor->at == cursor->size && (err = refill(cursor)))
            return err;
        size_t size = MIN(added, cursor->size - cursor->at);
        append(&cursor->key, cursor->bytes + cursor->at, size);
        cursor->at += size;
        added -= size;
    }
    return cursor->key.failed ? buffer_error(&cursor->key) : NULL;
}

static inline bool is_after(const struct spill_cursor *a, const struct spill_cursor *b)
{
    return follows(&a->key, text_in(&b->key), text_shared_size(text_in(&a->key), text_in(&b->key)));
}

static void sift_down(struct spill_reader *reader, size_t at)
{
    struct spill_cursor **heap = reader->heap.items, *moving = heap[at];
    for (size_t child; (child = 2 * at + 1) < reader->heap.count; at = child) {
        child += child + 1 < reader->heap.count && is_after(heap[child], heap[child + 1]);
        if (!is_after(moving, heap[child]))
            break;
        heap[at] = heap[child];
    }
    heap[at] = moving;
}

struct error *spill_reader_next(struct spill_reader *reader)
{
    struct buffer *key = &reader->key_bytes;
    if ((reader->is_done = !reader->heap.count))
        return NULL;
    struct spill_cursor *least = reader->heap.items[0];
    key->size = text_shared_size(text_in(key), text_in(&least->key));
    if (key->size < least->key.size)
        append(key, least->key.data + key->size, least->key.size - key->size);
    if (key->failed)
        return buffer_error(key);
    reader->key = text_in(key);
    reader->value = 0;
    do {
        struct error *err;
        reader->value = saturating_add(reader->value, least->value);
        if (!has_more(least))
            reader->heap.items[0] = reader->heap.items[--reader->heap.count];
        else if ((err = read_entry(least)))
            return err;
        sift_down(reader, 0);
        least = reader->heap.items[0];
    } while (reader->heap.count && least->key.size == key->size &&
             text_shared_size(text_in(key), text_in(&least->key)) == key->size);
    return NULL;
}

static void prepare_reader(struct spill_reader *reader, struct budget *budget)
{
    *reader = (struct spill_reader){.arena.budget = budget};
    reader->key_bytes.arena = &reader->arena;
}

static struct error *add_runs(struct spill_reader *reader, const struct spill *spill, size_t count)
{
    struct error *err = NULL;
    for (size_t i = 0; !err && i < count; i++) {
        struct spill_cursor *cursor = arena_array(&reader->arena, 1, sizeof(*cursor));
        if (!cursor || !vector_push(&reader->arena, &reader->heap, cursor))
            return arena_error(&reader->arena);
        cursor->spill = spill;
        cursor->unread = spill->runs.items[i];
        cursor->key.arena = &reader->arena;
        err = read_entry(cursor);
    }
    return err;
}

static struct error *start_reading(struct spill_reader *reader)
{
    for (size_t i = reader->heap.count / 2; i--;)
        sift_down(reader, i);
    return spill_reader_next(reader);
}

/* Replaces the first `count` runs by one at the end. */
static struct error *merge_runs(struct spill *spill, size_t count)
{
    SCOPED(spill_reader_deinit) struct spill_reader reader;
    prepare_reader(&reader, spill->spool.options.budget);
    struct error *err;
    if ((err = add_runs(&reader, spill, count)) || (err = start_reading(&reader)))
        return err;
    spill->runs.count -= count;
    memmove(spill->runs.items, spill->runs.items + count,
            spill->runs.count * sizeof(*spill->runs.items));
    if (!start_run(spill))
        return arena_error(&spill->spool.arena);
    while (!err && !reader.is_done)
        if (!(err = spill_add(spill, reader.key, reader.value)))
            err = spill_reader_next(&reader);
    return err;
}

struct error *spill_reader_init(struct spill_reader *reader, struct spill *spills, size_t count)
{
    prepare_reader(reader, spills->spool.options.budget);
    size_t most = MAX(MAX_MERGED_RUNS / count, 1);
    struct error *err = NULL;
    for (struct spill *spill = spills; !err && spill < spills + count; spill++) {
        while (!err && spill->runs.count > most)
            err = merge_runs(spill, MIN(spill->runs.count - most + 1, MAX_MERGED_RUNS));
        if (!err)
            err = add_runs(reader, spill, spill->runs.count);
    }
    return err ? err : start_reading(reader);
}

void spill_reader_deinit(struct spill_reader *reader)
{
    arena_deinit(&reader->arena);
}
