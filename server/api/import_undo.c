#include "server/api/import_undo.h"

#include "base/containers/hash.h"
#include "base/output/json.h"
#include "server/ingest/pipeline.h"
#include "server/services/service.h"
#include "storage/store.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#define REMEMBERED_PROFILES 100000

struct imported_profile {
    struct hash receipt;
    uint64_t key;
    size_t siblings; /* how many profiles its import stored */
};

/* A ring, in which the newest overwrite the oldest. */
struct imports {
    pthread_mutex_t lock;
    size_t written;
    struct imported_profile profiles[REMEMBERED_PROFILES];
};

static struct error *start_imports(struct server *server, void **state)
{
    (void)server;
    struct imports *imports = *state = calloc(1, sizeof(struct imports));
    if (!imports)
        return error_no_memory();
    pthread_mutex_init(&imports->lock, NULL);
    return NULL;
}

static void stop_imports(void *state)
{
    pthread_mutex_destroy(&((struct imports *)state)->lock);
    free(state);
}

const struct service imports_service = {"imports", start_imports, .stop = stop_imports};

struct error *import_remember(struct request *request, const u64_vector *keys, struct text *receipt)
{
    struct imports *imports = service_state(request->server, &imports_service);
    struct hash secret;
    *receipt = TEXT("");
    if (!keys->count || keys->count > REMEMBERED_PROFILES)
        return NULL;
    if (getentropy(&secret, sizeof(secret)))
        return error_from_errno("cannot make a receipt");

    pthread_mutex_lock(&imports->lock);
    vector_each (key, keys)
        imports->profiles[imports->written++ % REMEMBERED_PROFILES] =
            (struct imported_profile){secret, *key, keys->count};
    pthread_mutex_unlock(&imports->lock);
    *receipt = text_to_hex(request->arena, (struct text){(const char *)&secret, sizeof(secret)});
    return receipt->data ? NULL : arena_error(request->arena);
}

static struct error *find_import(struct request *request, struct text receipt, u64_vector *keys)
{
    struct imports *imports = service_state(request->server, &imports_service);
    struct hash secret;
    if (receipt.size != 2 * sizeof(secret) || !text_from_hex(receipt, &secret))
        return error_new(ERROR_USAGE, "give the receipt from the import's reply");

    size_t expected = 0;
    bool ok = true;
    pthread_mutex_lock(&imports->lock);
    for (size_t i = 0; ok && i < MIN(imports->written, REMEMBERED_PROFILES); i++) {
        if (hash_equal(imports->profiles[i].receipt, secret)) {
            expected = imports->profiles[i].siblings;
            ok = vector_push(request->arena, keys, imports->profiles[i].key);
        }
    }
    pthread_mutex_unlock(&imports->lock);
    if (!ok)
        return arena_error(request->arena);
    if (!expected || keys->count != expected)
        return error_new(ERROR_NOT_FOUND, "the server no longer remembers that import; "
                                          "`profstore delete --profile` removes its profiles");
    vector_sort(keys, compare_u64);
    return NULL;
}

struct undoing {
    u64_vector keys;
    size_t done;
};

static struct error *delete_some(struct store *store, void *context)
{
    struct undoing *undoing = context;
    size_t done = 0;
    struct error *err = store_delete(store, undoing->keys.items + undoing->done,
                                     undoing->keys.count - undoing->done, &done);
    undoing->done += err ? 0 : done;
    return err;
}

static struct error *undo_import(struct request *request)
{
    static const struct option_set accepted = {.ids = {OPTION_RECEIPT}};
    struct options given;
    struct undoing undoing = {0};
    struct error *err = request_options(request, &accepted, &given);
    if (!err)
        err = find_import(request, text_of(options_text(&given, OPTION_RECEIPT)), &undoing.keys);
    while (!err && undoing.done < undoing.keys.count)
        err = pipeline_run(request->server->pipeline, delete_some, &undoing);
    if (err)
        return err;

    SCOPED(json_deinit) struct json json;
    json_init(&json, api_reply(request, TABLE_JSON));
    json_begin_object(&json);
    json_key(&json, "profiles"), json_integer(&json, (int64_t)undoing.done);
    json_end_object(&json);
    return NULL;
}

const struct route import_undo_routes[] = {
    {"POST", "/api/v1/import/undo", ACCESS_SEND, .handle = undo_import},
    {0},
};
