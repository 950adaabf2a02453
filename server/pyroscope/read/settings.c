/* SettingsService: a few named texts, in which Profiles Drilldown keeps its preferences. Grafana
 * has only the read token, so that may write them, and they are kept small. */
#include "server/api/api.h"
#include "server/ingest/pipeline.h"
#include "server/pyroscope/connect.h"
#include "server/pyroscope/handlers.h"
#include "storage/sqlite/database.h"
#include "storage/store.h"

#define MAX_SETTINGS 32
#define MAX_NAME_SIZE 256
#define MAX_VALUE_SIZE (32 * KIB)

struct error *pyroscope_get_settings(struct request *request)
{
    struct error *err;
    struct arena *arena = request->arena;
    Pyroscope__Empty *asked;
    struct reader *reader;
    if ((err = connect_read(request, &pyroscope__empty__descriptor, &asked)) ||
        (err = request_reader(request, &reader)) || (err = reader_begin(reader)))
        return err;
    Pyroscope__Settings reply = PYROSCOPE__SETTINGS__INIT;
    if (!(reply.settings = connect_messages(arena, &pyroscope__setting__descriptor, MAX_SETTINGS)))
        return arena_error(arena);

    SCOPED(rows_deinit)
    struct rows rows = rows_start(reader_database(reader),
                                  "SELECT name, value, modified FROM _settings ORDER BY name", "");
    while (reply.n_settings < MAX_SETTINGS && rows_next(&rows)) {
        Pyroscope__Setting *setting = reply.settings[reply.n_settings++];
        setting->name = bytes_of_text(text_copy(arena, rows_text(&rows, 0)));
        setting->value = bytes_of_text(text_copy(arena, rows_text(&rows, 1)));
        setting->modifiedat = rows_integer(&rows, 2);
        if (!setting->name.data || !setting->value.data)
            return arena_error(arena);
    }
    return (err = rows_finish(&rows)) ? err : connect_reply(request, &reply.base);
}

struct change {
    struct text name;
    const Pyroscope__Setting *setting; /* NULL deletes it */
    bool is_full;
};

static struct error *write_setting(struct database *db, void *context)
{
    struct change *change = context;
    if (!change->setting)
        return database_run(db, "DELETE FROM _settings WHERE name = ?", "t", change->name);
    int64_t others;
    struct error *err = database_integer(
        db, &others, "SELECT count(*) FROM _settings WHERE name != ?", "t", change->name);
    if (err || (change->is_full = others >= MAX_SETTINGS))
        return err;
    struct text value =
        change->setting->value.len ? text_of_bytes(change->setting->value) : TEXT("");
    return database_run(db,
                        "INSERT INTO _settings VALUES (?1, ?2, ?3) "
                        "ON CONFLICT DO UPDATE SET value = ?2, modified = ?3",
                        "tti", change->name, value, change->setting->modifiedat);
}

static struct error *transact(struct store *store, void *change)
{
    return store_transact(store, write_setting, change);
}

static struct error *apply(struct request *request, struct change *change)
{
    if (!change->name.size || change->name.size > MAX_NAME_SIZE || !text_is_clean(change->name))
        return error_new(ERROR_USAGE, "a setting's name is UTF-8 of 1 to %d bytes", MAX_NAME_SIZE);
    struct error *err = pipeline_run(request->server->pipeline, transact, change);
    if (!err && change->is_full)
        return error_new(ERROR_TOO_LARGE, "at most %d settings are kept", MAX_SETTINGS);
    return err;
}

struct error *pyroscope_set_setting(struct request *request)
{
    Pyroscope__OneSetting *asked;
    struct error *err = connect_read(request, &pyroscope__one_setting__descriptor, &asked);
    if (err)
        return err;
    Pyroscope__Setting *setting = asked->setting;
    if (!setting)
        return error_new(ERROR_USAGE, "the request has no setting");
    if (setting->value.len > MAX_VALUE_SIZE || !text_is_clean(text_of_bytes(setting->value)))
        return error_new(ERROR_USAGE, "a setting's value is UTF-8 of at most 32 KiB");
    if (setting->modifiedat <= 0)
        setting->modifiedat = clock_unix() / MILLISECOND;
    err = apply(request, &(struct change){text_of_bytes(setting->name), .setting = setting});
    return err ? err : connect_reply(request, &asked->base);
}

struct error *pyroscope_delete_setting(struct request *request)
{
    Pyroscope__DeleteSettingRequest *asked;
    struct error *err;
    if ((err = connect_read(request, &pyroscope__delete_setting_request__descriptor, &asked)) ||
        (err = apply(request, &(struct change){.name = text_of_bytes(asked->name)})))
        return err;
    return connect_reply_empty(request);
}
