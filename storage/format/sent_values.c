#include "storage/format/sent_values.h"

#include "storage/format/packed.h"

struct error *sent_values_read(struct database *db, const struct part *part,
                               int64_t values[PART_MAX_OBSERVATIONS], bool *has_values)
{
    *has_values = part->has_values;
    if (!part->has_increases || !part->observations) {
        part_values(part, values);
        return NULL;
    }
    SCOPED(rows_deinit)
    struct rows rows = rows_start(db, "SELECT data FROM _sent_values WHERE id = ?", "i", part->id);
    bool found = rows_next(&rows);
    struct text data = found ? rows_text(&rows, 0) : TEXT("");
    size_t width = data.size / part->observations;
    if (rows.error)
        return rows_finish(&rows);
    if (!found || data.size % part->observations || width > PACKED_MAX_WIDTH)
        return database_damaged("sent values of part", part->id);
    *has_values = width;
    for (size_t i = 0; i < part->observations; i++)
        values[i] = width ? packed_read(data.data + i * width, (unsigned)width) : 1;
    return NULL;
}

struct error *sent_values_write(struct database *db, const struct part *part)
{
    int64_t values[PART_MAX_OBSERVATIONS], least = 0, most = 0;
    size_t count = part->has_values ? part->observations : 0;
    part_values(part, values);
    for (size_t i = 0; i < count; i++) {
        least = MIN(least, values[i]);
        most = MAX(most, values[i]);
    }
    char data[PART_MAX_OBSERVATIONS * PACKED_MAX_WIDTH] = {0};
    unsigned width = packed_width(least, most);
    for (size_t i = 0; i < count; i++)
        packed_write(data + i * width, width, values[i]);
    return database_run(db, "INSERT INTO _sent_values VALUES (?, ?)", "ib", part->id,
                        (struct text){data, count * width});
}
