#include "server/api/progress.h"

#include "base/containers/hash.h"
#include "server/api/api.h"
#include "server/services/service.h"

#include <stdlib.h>

#define SLOTS 256

/* Names share slots, and a reader may see the fields of two notes. Neither does harm, since the
 * figure is only looked at, and is asked for again in a second. */
struct progress {
    _Atomic uint64_t name, count;
    _Atomic(const char *) what;
};

static struct error *start_progress(struct server *server, void **state)
{
    (void)server;
    return (*state = calloc(SLOTS, sizeof(struct progress))) ? NULL : error_no_memory();
}

const struct service progress_service = {"progress", start_progress, .stop = free};

static struct progress *slot_of(const struct request *request, uint64_t name)
{
    return (struct progress *)service_state(request->server, &progress_service) + name % SLOTS;
}

void progress_note(const struct request *request, const char *what, uint64_t count)
{
    const char *header = request_header(request, "Profstore-Progress");
    if (!header)
        return;
    uint64_t name = hash_text(text_of(header)).low;
    struct progress *slot = slot_of(request, name);
    slot->name = name;
    slot->what = what;
    slot->count = count;
}

static struct error *answer_progress(struct request *request)
{
    static const struct option_set accepted = {.ids = {OPTION_REQUEST}};
    struct options given;
    struct error *err = request_options(request, &accepted, &given);
    if (err)
        return err;
    uint64_t name = hash_text(text_of(options_text(&given, OPTION_REQUEST))).low;
    struct progress *slot = slot_of(request, name);
    const char *what = slot->name == name ? slot->what : NULL;

    SCOPED(json_deinit) struct json json;
    json_init(&json, api_reply(request, TABLE_JSON));
    json_begin_object(&json);
    json_key(&json, "reading"), json_string(&json, what ? what : "");
    json_key(&json, "count"), json_integer(&json, what ? (int64_t)slot->count : 0);
    json_end_object(&json);
    return NULL;
}

const struct route progress_routes[] = {
    {"GET", "/api/v1/progress", ACCESS_READ, answer_progress, .quick = true},
    {0},
};
