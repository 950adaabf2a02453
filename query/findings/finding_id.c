#include "query/findings/finding_id.h"

#include "query/selection/labels.h"

#include <inttypes.h>
#include <stdio.h>

#define ID_BYTES 6

static uint64_t with_check(uint64_t body)
{
    return body << 8 | (body * 0x9e3779b97f4a7c15) >> 56;
}

uint64_t finding_id_of(const struct finding *finding)
{
    const struct deploy *at = &finding->at;
    /* A leak is the same in every version that has it. */
    struct text version = finding->kind == FINDING_LEAK ? TEXT("") : at->versions[SIDE_MAIN];
    const struct text parts[] = {text_of(finding_kind_name(finding->kind)),
                                 at->service_name,
                                 at->environment,
                                 version,
                                 finding->type,
                                 finding->frame.name};
    struct hash hash = {0};
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
        hash = hash_extend(hash, parts[i]);
    return with_check(hash.low >> (64 - 8 * (ID_BYTES - 1)));
}

struct formatted finding_id_format(uint64_t id)
{
    struct formatted digits;
    snprintf(digits.text, sizeof(digits.text), "%0*" PRIx64, 2 * ID_BYTES, id);
    return digits;
}

struct error *finding_id_parse(struct text text, uint64_t *id)
{
    uint8_t bytes[ID_BYTES];
    text = text_trim(text);
    bool is_hex = text.size == 2 * sizeof(bytes) && text_from_hex(text, bytes);
    *id = 0;
    for (size_t i = 0; is_hex && i < sizeof(bytes); i++)
        *id = *id << 8 | bytes[i];
    if (!is_hex || with_check(*id >> 8) != *id)
        return error_new(ERROR_USAGE,
                         "'%.*s' is not the id of a finding; `profstore findings` lists them",
                         TEXT_ARGS(text_truncate(text, 80)));
    return NULL;
}
