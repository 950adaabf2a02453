#include "control/private_socket.h"

#include "base/file.h"
#include "config/ini.h"

#include <sys/un.h>
#include <unistd.h>

#define SUFFIX "-server"

struct error *private_socket_bind(struct private_socket *address, int *result)
{
    struct error *err;
    char name[TOKEN_SIZE];
    if ((err = token_generate(name)) || (err = token_generate(address->token)))
        return err;
    int size = snprintf(address->socket, sizeof(address->socket), "profstore-%s", name);
    struct sockaddr_un abstract = {.sun_family = AF_UNIX};
    memcpy(abstract.sun_path + 1, address->socket, (size_t)size);

    *result = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (*result >= 0 && !bind(*result, (struct sockaddr *)&abstract,
                              offsetof(struct sockaddr_un, sun_path) + 1 + size))
        return NULL;
    err = error_from_errno("cannot make a Unix socket");
    close_descriptor(result);
    return err;
}

struct error *private_socket_announce(const struct private_socket *address, const char *store)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    const char *path = path_beside_file(&arena, store, SUFFIX);
    const char *contents = arena_printf(&arena,
                                        "# How profstore's commands reach the running server.\n"
                                        "socket = %s\ntoken = %s\n",
                                        address->socket, address->token);
    return path && contents ? file_replace(path, text_of(contents)) : arena_error(&arena);
}

void private_socket_withdraw(const char *store)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    const char *path = path_beside_file(&arena, store, SUFFIX);
    if (path)
        unlink(path);
}

static struct error *add_key(void *context, struct text name, struct text value)
{
    struct private_socket *address = context;
    if (text_is(name, "socket"))
        snprintf(address->socket, sizeof(address->socket), "%.*s", TEXT_ARGS(value));
    else if (text_is(name, "token"))
        snprintf(address->token, sizeof(address->token), "%.*s", TEXT_ARGS(value));
    return NULL;
}

struct error *private_socket_find(const char *store, struct private_socket *address)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    const char *path = path_beside_file(&arena, store, SUFFIX);
    *address = (struct private_socket){0};
    return path ? ini_read(path, add_key, address) : arena_error(&arena);
}
