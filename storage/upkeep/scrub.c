#include "storage/upkeep/scrub.h"

#define STEP_TIME (5 * MILLISECOND)
/* It rests this many times as long as it worked. */
#define REST 150
#define REST_BETWEEN_PASSES MINUTE
#define SAVE_EVERY (5 * MINUTE)

struct error *scrub_init(struct scrub *scrub, struct checksums *checksums)
{
    *scrub = (struct scrub){checksums, .block = INT64_MIN, .pass_is_clean = true,
                            .next_save = clock_monotonic() + SAVE_EVERY};
    struct rows rows = rows_start(checksums->db, "SELECT scrub_table, scrub_block FROM _store", "");
    struct text name = rows_next(&rows) ? rows_text(&rows, 0) : (struct text){0};
    for (size_t i = 0; i < checksums->tables.count; i++) {
        if (text_is(name, checksums->tables.items[i].name)) {
            scrub->table = i;
            scrub->block = rows_integer(&rows, 1);
            scrub->is_saved = true;
        }
    }
    return rows_finish(&rows);
}

void scrub_deinit(struct scrub *scrub)
{
    error_destroy(scrub->damage);
    scrub->damage = NULL;
}

/* A position past damage would let a restart hide it for a whole pass. */
static struct error *save_position(struct scrub *scrub, bool is_at_start)
{
    scrub->next_save = clock_monotonic() + SAVE_EVERY;
    if (scrub->damage || (is_at_start && !scrub->is_saved))
        return NULL;
    scrub->is_saved = !is_at_start;
    const char *name = is_at_start ? NULL : scrub->checksums->tables.items[scrub->table].name;
    return database_change(scrub->checksums->db,
                           "UPDATE _store SET scrub_table = ?, scrub_block = ?", "Ti",
                           text_of(name), scrub->block);
}

static struct error *end_pass(struct scrub *scrub)
{
    if (scrub->pass_is_clean)
        scrub_deinit(scrub);
    scrub->pass_is_clean = true;
    scrub->table = 0;
    scrub->passes++;
    scrub->next_step = clock_monotonic() + REST_BETWEEN_PASSES;
    return save_position(scrub, true);
}

static struct error *verify_some(struct scrub *scrub)
{
    __auto_type tables = &scrub->checksums->tables;
    int64_t began = clock_monotonic(), work = clock_thread();
    while (scrub->table < tables->count && clock_monotonic() - began < STEP_TIME) {
        struct error *err =
            checksums_verify(scrub->checksums, &tables->items[scrub->table], &scrub->block);
        if (err && err->code != ERROR_FAILED)
            return err;
        scrub->pass_is_clean &= !err;
        if (err && !scrub->damage)
            scrub->damage = err;
        else
            error_destroy(err);
        if (scrub->block == CHECKSUM_END) {
            scrub->table++;
            scrub->block = INT64_MIN;
        }
    }
    if (scrub->table == tables->count)
        return end_pass(scrub);
    scrub->next_step = clock_monotonic() + REST * (clock_thread() - work);
    return began < scrub->next_save ? NULL : save_position(scrub, false);
}

struct error *scrub_step(struct scrub *scrub)
{
    struct error *err = clock_monotonic() < scrub->next_step ? NULL : verify_some(scrub);
    return err || !scrub->damage ? err : database_damaged(scrub->damage->message, 0);
}
