#include "model/meaning.h"

#include <inttypes.h>

static struct text first_name(const struct batch *batch, struct indices attributes,
                              const char *const *keys)
{
    struct text name = {0};
    while (*keys && !name.size)
        name = batch_find_string(batch, attributes, *keys++);
    return text_truncate(name, MEANING_MAX_NAME);
}

struct text service_name_of(const struct batch *batch, struct indices resource, char room[32])
{
    /* A deployment or a cron job comes before its replica sets and jobs, whose names keep changing.
     */
    static const char *const keys[] = {"service.name",         "k8s.deployment.name",
                                       "k8s.statefulset.name", "k8s.daemonset.name",
                                       "k8s.cronjob.name",     "k8s.job.name",
                                       "k8s.replicaset.name",  "k8s.container.name",
                                       "container.name",       NULL};
    struct text name = first_name(batch, resource, keys);
    if (!name.size)
        name = executable_name_of(batch, resource);
    if (name.size)
        return name;

    struct text container = text_truncate(batch_find_string(batch, resource, "container.id"), 12);
    if (!container.size)
        return TEXT("unknown");
    struct text prefix = TEXT("container:");
    memcpy(mempcpy(room, prefix.data, prefix.size), container.data, container.size);
    return (struct text){room, prefix.size + container.size};
}

struct text host_name_of(const struct batch *batch, struct indices resource)
{
    return first_name(batch, resource, (const char *const[]){"host.name", NULL});
}

struct text executable_name_of(const struct batch *batch, struct indices attributes)
{
    struct text name = batch_find_string(batch, attributes, "process.executable.name");
    if (!name.size)
        name = text_basename(batch_find_string(batch, attributes, "process.executable.path"));
    return text_truncate(name, MEANING_MAX_NAME);
}

struct text thread_name_of(const struct batch *batch, struct indices attributes)
{
    return first_name(batch, attributes, (const char *const[]){"thread.name", NULL});
}

struct text build_id_of(const struct batch *batch, const struct mapping *mapping)
{
    static const char *const keys[] = {BUILD_ID_KEY("gnu"), BUILD_ID_KEY("go"),
                                       BUILD_ID_KEY("htlhash"), BUILD_ID_KEY("profiling")};
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
        const struct value *value = batch_find(batch, mapping->attributes, keys[i]);
        if (value && value->type == VALUE_BYTES && value->text.size)
            return text_to_hex(batch->arena, value->text);
        if (value && value->type == VALUE_STRING && value->text.size)
            return value->text;
    }
    return TEXT("");
}

struct text binary_name_of(const struct batch *batch, const struct mapping *mapping)
{
    return text_truncate(text_basename(batch_string(batch, mapping->filename)), MEANING_MAX_NAME);
}

bool is_library_name(struct text file)
{
    return !file.size || memmem(file.data, file.size, ".so", 3) || text_starts_with(file, "[") ||
           text_starts_with(file, "vmlinu") || text_ends_with(file, ".ko");
}

uint32_t function_name_of(const struct batch *batch, const struct function *function)
{
    return batch_string(batch, function->name).size ? function->name : function->system_name;
}

void frame_name_append(struct buffer *name, const struct batch *batch,
                       const struct location *location, size_t line)
{
    struct text known = {0};
    if (location->lines.count)
        known = batch_string(
            batch,
            function_name_of(batch, &batch->functions.items[location->lines.items[line].function]));
    if (known.size) {
        buffer_append_mended(name, known);
        return;
    }
    buffer_append_mended(name, binary_name_of(batch, &batch->mappings.items[location->mapping]));
    buffer_printf(name, "+0x%" PRIx64, location->address);
}
