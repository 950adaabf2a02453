#include "base/temporary/sorter.h"

#include <endian.h>

/* With a limit, runs are short, so that a bar soon keeps most keys out. */
#define KEYS_PER_WANTED 8
#define LEAST_KEYS 1024

/* Stands before a text. */
enum presence {
    PRESENT = 1,
    EMPTY
};

void sorter_init(struct sorter *sorter, struct spool_options options, size_t limit)
{
    *sorter = (struct sorter){.arena.budget = options.budget, .limit = limit};
    spill_init(&sorter->spill, options);
    sorter->key.arena = sorter->bar.arena = &sorter->spill.spool.arena;
}

void sorter_deinit(struct sorter *sorter)
{
    spill_deinit(&sorter->spill);
    arena_deinit(&sorter->arena);
}

void sorter_put_bytes(struct sorter *sorter, const void *bytes, size_t size)
{
    buffer_append(&sorter->key, bytes, size);
}

void sorter_put_number(struct sorter *sorter, uint64_t number)
{
    sorter_put_bytes(sorter, &(uint64_t){htobe64(number)}, sizeof(number));
}

void sorter_put_text(struct sorter *sorter, struct text text)
{
    sorter_put_bytes(sorter, &(char){text.size ? PRESENT : EMPTY}, 1);
    buffer_append_text(&sorter->key, text);
    sorter_put_bytes(sorter, "", 1);
}

void sorter_put_texts(struct sorter *sorter, const struct text *texts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        sorter_put_text(sorter, texts[i]);
}

void sorter_take_bytes(struct text *key, void *bytes, size_t size)
{
    assert(size <= key->size);
    memcpy(bytes, key->data, size);
    *key = (struct text){key->data + size, key->size - size};
}

uint64_t sorter_take_number(struct text *key)
{
    uint64_t number;
    sorter_take_bytes(key, &number, sizeof(number));
    return be64toh(number);
}

struct text sorter_take_text(struct text *key)
{
    sorter_take_bytes(key, &(char){0}, 1);
    return text_cut(key, '\0');
}

void sorter_take_texts(struct text *key, struct text *texts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        texts[i] = sorter_take_text(key);
}

static struct error *write_run(struct sorter *sorter)
{
    __auto_type waiting = &sorter->waiting;
    vector_sort(waiting, text_compare_items);
    if (sorter->limit && waiting->count >= sorter->limit) {
        waiting->count = sorter->limit;
        sorter->bar.size = 0;
        buffer_append_text(&sorter->bar, *vector_last(waiting));
    }
    struct error *err = buffer_error(&sorter->bar);
    for (size_t i = 0; !err && i < waiting->count; i++)
        err = spill_add(&sorter->spill, waiting->items[i], 1);
    arena_deinit(&sorter->arena);
    memset(waiting, 0, sizeof(*waiting));
    return err;
}

struct error *sorter_add(struct sorter *sorter)
{
    struct text key = buffer_text(&sorter->key);
    if (!key.data)
        return buffer_error(&sorter->key);
    sorter->key.size = 0;
    sorter->count++;
    if (sorter->bar.size && text_compare(key, buffer_text(&sorter->bar)) >= 0)
        return NULL;
    if (!(key = text_copy(&sorter->arena, key)).data ||
        !vector_push(&sorter->arena, &sorter->waiting, key))
        return arena_error(&sorter->arena);
    size_t count = sorter->waiting.count;
    bool has_plenty =
        sorter->limit && count > LEAST_KEYS && count / KEYS_PER_WANTED > sorter->limit;
    return has_plenty || sorter->arena.size > sorter->spill.spool.options.memory ? write_run(sorter)
                                                                                 : NULL;
}

struct error *sorter_visit(struct sorter *sorter,
                           struct error *(*visit)(void *context, struct text key), void *context)
{
    struct error *err = write_run(sorter);
    if (err)
        return err;
    SCOPED(spill_reader_deinit) struct spill_reader reader;
    err = spill_reader_init(&reader, &sorter->spill, 1);
    /* An entry's value is how often its key was added. */
    for (uint64_t left = sorter->limit ?: UINT64_MAX; !err && left && !reader.is_done; left--)
        if (!(err = visit(context, reader.key)) && !--reader.value)
            err = spill_reader_next(&reader);
    return err;
}
