#include "server/scrape/target.h"

/* The addresses of a program's strings. */
#define STRINGS_OF(program)                                                                        \
    {                                                                                              \
        &(program).url.scheme, &(program).url.credentials, &(program).url.host,                    \
            &(program).url.port, &(program).url.path, &(program).url.query, &(program).address,    \
            &(program).service                                                                     \
    }

void target_list_deinit(struct target_list *list)
{
    arena_deinit(&list->arena);
    *list = (struct target_list){0};
}

struct error *target_list_add(struct target_list *list, struct target target)
{
    if (list->targets.count == MOST_TARGETS)
        return error_new(ERROR_TOO_LARGE, "there are more than %d targets", MOST_TARGETS);
    return vector_push(&list->arena, &list->targets, target) ? NULL : arena_error(&list->arena);
}

struct error *target_parse(struct arena *arena, const char *text, struct target *target)
{
    /* An equals sign may also be in a password or a query. */
    size_t size = strcspn(text, "=:?");
    bool has_service = text[size] == '=';
    struct text service = text_trim((struct text){text, has_service ? size : 0});
    const char *url =
        text_copy(arena, text_trim(text_of(has_service ? text + size + 1 : text))).data;
    *target = (struct target){0};
    struct error *err =
        url ? pprof_program_parse(arena, url, &target->program) : arena_error(arena);
    if (!err && service.size && !(target->program.service = text_copy(arena, service).data))
        return arena_error(arena);
    return err;
}

bool target_copy(struct arena *arena, const struct target *target, struct target *copy)
{
    *copy = *target;
    const char **strings[] = STRINGS_OF(copy->program);
    for (size_t i = 0; i < ARRAY_SIZE(strings); i++)
        if (*strings[i] && !(*strings[i] = text_copy(arena, text_of(*strings[i])).data))
            return false;
    struct label *items = arena_array(arena, target->labels.count + 1, sizeof(*items));
    if (!(copy->labels.items = items))
        return false;
    vector_each (label, &target->labels) {
        *items = (struct label){text_copy(arena, label->key), text_copy(arena, label->value)};
        if (!items->key.data || !items->value.data)
            return false;
        items++;
    }
    return true;
}

struct hash target_hash(const struct target *target)
{
    const char *const *strings[] = STRINGS_OF(target->program);
    struct hash hash = {0};
    for (size_t i = 0; i < ARRAY_SIZE(strings); i++)
        hash = hash_extend(hash, text_of(*strings[i]));
    vector_each (label, &target->labels)
        hash = hash_extend(hash_extend(hash, label->key), label->value);
    return hash;
}
