#include "control/private_socket.h"

#include "base/file.h"
#include "config/ini.h"

#include <sys/un.h>
#include <unistd.h>

#define SUFFIX "-server"

struct error *holder_bind(struct holder *holder, int *result)
{
    struct error *err;
    char name[TOKEN_SIZE];
    if ((err = token_generate(name)) || (err = token_generate(holder->token)))
        return err;
    int size = snprintf(holder->socket, sizeof(holder->socket), "profstore-%s", name);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    memcpy(address.sun_path + 1, holder->socket, (size_t)size);

    *result = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (*result >= 0 && !bind(*result, (struct sockaddr *)&address,
                              offsetof(struct sockaddr_un, sun_path) + 1 + size))
        return NULL;
    err = error_from_errno("cannot make a Unix socket");
    close_descriptor(result);
    return err;
}

struct error *holder_announce(const struct holder *holder, const char *store)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    const char *path = path_beside_file(&arena, store, SUFFIX);
    const char *contents = arena_printf(&arena,
                                        "# How profstore's commands reach the running server.\n"
                                        "socket = %s\ntoken = %s\n",
                                        holder->socket, holder->token);
    return path && contents ? file_replace(path, text_of(contents)) : arena_error(&arena);
}

void holder_withdraw(const char *store)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    const char *path = path_beside_file(&arena, store, SUFFIX);
    if (path)
        unlink(path);
}

static struct error *add_key(void *context, struct text name, struct text value)
{
    struct holder *holder = context;
    if (text_is(name, "socket"))
        snprintf(holder->socket, sizeof(holder->socket), "%.*s", TEXT_ARGS(value));
    else if (text_is(name, "token"))
        snprintf(holder->token, sizeof(holder->token), "%.*s", TEXT_ARGS(value));
    return NULL;
}

struct error *holder_find(const char *store, struct holder *holder)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    const char *path = path_beside_file(&arena, store, SUFFIX);
    *holder = (struct holder){0};
    return path ? ini_read(path, add_key, holder) : arena_error(&arena);
}
