#include "server/ingest/sender_headers.h"

#include "model/measure.h"
#include "model/origin.h"

#define SERVICE_HEADER "Profstore-Service"
#define TEMPORALITY_HEADER "Profstore-Temporality"

static struct error *set(struct text *field, const char *header, struct text value)
{
    if (field->size && !text_equal(*field, value))
        return error_new(ERROR_INVALID, "the header %s has two different values", header);
    *field = value;
    return NULL;
}

struct error *sender_headers_add(struct sender_headers *headers, struct text name,
                                 struct text value)
{
    value = text_trim(value);
    if (value.size && text_is_caseless(name, SERVICE_HEADER))
        return set(&headers->service, SERVICE_HEADER, value);
    if (!value.size || !text_is_caseless(name, TEMPORALITY_HEADER))
        return NULL;
    if (temporality_named(value) == TEMPORALITY_COUNT)
        return error_new(ERROR_INVALID,
                         "the header " TEMPORALITY_HEADER " takes delta, snapshot or cumulative");
    return set(&headers->temporality, TEMPORALITY_HEADER, value);
}

struct error *sender_headers_apply(const struct sender_headers *headers, struct batch *batch)
{
    struct label service = {TEXT("service.name"), headers->service};
    struct label temporality = {TEXT(ATTRIBUTE_TEMPORALITY), headers->temporality};
    struct origin origin = {.resource = {&service, service.value.size > 0},
                            .profile = {&temporality, temporality.value.size > 0}};
    return origin_apply(&origin, batch, 0);
}
