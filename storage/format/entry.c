#include "storage/format/entry.h"

#include "storage/format/packed.h"
#include "storage/format/part.h"

#include <ctype.h>

/* The letters for columns. The first are ids of the kind at the same position. */
static const char id_letters[ENTRY_KINDS] = "-erckofmsat";
enum {
    MEMBERS = 'A',
    LINES = 'F',
    SHAPE = '#',
    MIDDLE = 'O'
};

#define TABLE(name, table, selected, letters)                                                      \
    {                                                                                              \
        name, "SELECT max(id) FROM " table, "SELECT 1 FROM " table " WHERE id = ?",                \
            "SELECT id FROM " table " WHERE id >= ?",                                              \
            "DELETE FROM " table " WHERE id BETWEEN ? AND ?",                                      \
            "SELECT id, " selected " FROM " table " own WHERE id < ? ORDER BY id DESC", letters    \
    }

const struct entry_table entry_tables[ENTRY_KINDS] = {
    [ENTRY_PROFILE] = TABLE("part", "_parts", "0", ""),
    [ENTRY_SERIES] = TABLE("series", "_series",
                           "resource_id, scope_id, set_id, sample_type_id, sample_unit_id,"
                           "period_type_id, period_unit_id, payload_format_id",
                           "rcsttttt"),
    [ENTRY_RESOURCE] = TABLE("resource", "_resources", "schema_url_id, set_id", "ts"),
    [ENTRY_SCOPE] = TABLE("scope", "_scopes", "name_id, version_id, schema_url_id, set_id", "ttts"),
    [ENTRY_STACK] = TABLE("stack", "_stacks", "base, leaf, width, middle, leaf_name_id", "ko#Ot"),
    [ENTRY_LOCATION] = TABLE("location", "_locations",
                             "mapping_id, set_id, function_id, lines,"
                             "(SELECT coalesce(lines, function_id || '') FROM _location_symbols"
                             " WHERE id = own.id AND own.function_id IS NULL)",
                             "msfFF"),
    [ENTRY_FUNCTION] =
        TABLE("function", "_functions", "name_id, system_name_id, filename_id", "ttt"),
    [ENTRY_MAPPING] = TABLE("mapping", "_mappings", "filename_id, set_id", "ts"),
    [ENTRY_SET] = TABLE("attribute set", "_attribute_sets", "members", "A"),
    [ENTRY_ATTRIBUTE] = TABLE("attribute", "_attributes", "key_id, unit_id", "tt"),
    [ENTRY_STRING] = TABLE("string", "_strings", "0", ""),
};

bool next_json_integer(struct text *json, int64_t *number)
{
    const char *at = json->data;
    size_t left = json->size;
    bool negative = false;
    for (; left && !isdigit((unsigned char)*at); left--)
        negative = *at++ == '-';
    if (!left)
        return false;

    uint64_t magnitude = 0;
    for (; left && isdigit((unsigned char)*at); left--)
        magnitude = magnitude * 10 + (uint64_t)(*at++ - '0');
    *number = (int64_t)(negative ? -magnitude : magnitude);
    *json = (struct text){at, left};
    return true;
}

/* Every `step`th integer of the JSON is an id. */
static struct error *refer_to_listed(struct text json, size_t step, enum entry_kind kind,
                                     entry_reference_fn *refer, void *context)
{
    struct error *err = NULL;
    int64_t id;
    for (size_t i = 0; !err && next_json_integer(&json, &id); i++)
        if (i % step == 0)
            err = refer(context, kind, (uint64_t)id);
    return err;
}

struct error *entry_references(enum entry_kind kind, struct rows *rows, entry_reference_fn *refer,
                               void *context)
{
    struct error *err = NULL;
    const char *letter = entry_tables[kind].columns;
    for (int column = 1; *letter && !err; column++, letter++) {
        if (*letter == MEMBERS) {
            err = refer_to_listed(rows_text(rows, column), 1, ENTRY_ATTRIBUTE, refer, context);
        } else if (*letter == LINES) {
            err = refer_to_listed(rows_text(rows, column), 3, ENTRY_FUNCTION, refer, context);
        } else if (*letter == MIDDLE) {
            unsigned width = (unsigned)rows_integer(rows, column - 1);
            struct text middle = rows_text(rows, column);
            for (size_t at = 0; width && at + width <= middle.size && !err; at += width)
                err =
                    refer(context, ENTRY_LOCATION, (uint64_t)packed_read(middle.data + at, width));
        } else if (*letter != SHAPE) {
            const char *found = memchr(id_letters, *letter, ENTRY_KINDS);
            uint64_t id = (uint64_t)rows_integer(rows, column);
            if (id)
                err = refer(context, (enum entry_kind)(found - id_letters), id);
        }
    }
    return err;
}

struct error *part_references(const struct part *part, entry_reference_fn *refer, void *context)
{
    uint64_t stacks[PART_MAX_SAMPLES], sets[PART_MAX_SAMPLES];
    part_stacks(part, stacks);
    part_attribute_sets(part, sets);
    struct error *err = refer(context, ENTRY_SERIES, part->series);
    for (size_t i = 0; i < part->samples && !err; i++) {
        err = refer(context, ENTRY_STACK, stacks[i]);
        if (!err && sets[i])
            err = refer(context, ENTRY_SET, sets[i]);
    }
    return err;
}
