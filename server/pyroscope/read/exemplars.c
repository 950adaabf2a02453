#include "server/pyroscope/read/exemplars.h"

/* An id of another size is none that a request could name. */
static bool copy_id(char *to, size_t size, struct text id)
{
    if (id.size == size)
        memcpy(to, id.data, size);
    return id.size == size;
}

bool exemplar_offer(struct arena *arena, struct exemplar *best, const struct contribution *offered)
{
    bool is_better =
        offered->value != best->value ? offered->value > best->value : offered->time < best->time;
    if (best->value && !is_better)
        return true;
    best->time = offered->time;
    best->value = offered->value;
    best->has_span_id = copy_id(best->span_id, SPAN_ID_SIZE, offered->span_id);
    best->has_trace_id = copy_id(best->trace_id, TRACE_ID_SIZE, offered->trace_id);
    /* Clients take an exemplar with a profile's id for one of the whole profile. */
    best->has_profile_id =
        !offered->span_id.size && copy_id(best->profile_id, PROFILE_ID_SIZE, offered->profile_id);
    return text_equal(best->service_name, offered->service_name) ||
           (best->service_name = text_copy(arena, offered->service_name)).data;
}

static bool spell_hex(struct arena *arena, bool has_id, struct text id, ProtobufCBinaryData *out)
{
    return !has_id || (*out = bytes_of_text(text_to_hex(arena, id))).data;
}

bool exemplar_describe(const struct selector *selector, const struct exemplar *exemplar,
                       Pyroscope__Exemplar *out)
{
    struct arena *arena = selector->arena;
    out->timestamp = exemplar->time / MILLISECOND;
    out->value = exemplar->value;
    if (!spell_hex(arena, exemplar->has_span_id, (struct text){exemplar->span_id, SPAN_ID_SIZE},
                   &out->span_id) ||
        !spell_hex(arena, exemplar->has_trace_id, (struct text){exemplar->trace_id, TRACE_ID_SIZE},
                   &out->trace_id))
        return false;
    if (exemplar->has_profile_id) {
        const char *hex =
            text_to_hex(arena, (struct text){exemplar->profile_id, PROFILE_ID_SIZE}).data;
        const char *uuid = !hex ? NULL
                                : arena_printf(arena, "%.8s-%.4s-%.4s-%.4s-%.12s", hex, hex + 8,
                                               hex + 12, hex + 16, hex + 20);
        if (!uuid)
            return false;
        out->profile_id = bytes_of_text(text_of(uuid));
    }

    /* An exemplar has only the labels that its series lacks. */
    struct label service = {TEXT("service_name"), exemplar->service_name};
    out->n_labels = 1;
    vector_each (key, &selector->options.by)
        out->n_labels &= !text_equal(*key, service.key);
    return (out->labels = connect_labels(arena, (struct labels){&service, out->n_labels}));
}

struct error *exemplar_read_type(Pyroscope__ExemplarType type, bool *wanted, bool *by_span)
{
    *by_span = type == PYROSCOPE__EXEMPLAR_TYPE__EXEMPLAR_TYPE_SPAN;
    *wanted = *by_span || type == PYROSCOPE__EXEMPLAR_TYPE__EXEMPLAR_TYPE_INDIVIDUAL;
    if ((unsigned)type > PYROSCOPE__EXEMPLAR_TYPE__EXEMPLAR_TYPE_SPAN)
        return error_new(ERROR_UNSUPPORTED, "exemplars are of profiles or of spans");
    return NULL;
}
