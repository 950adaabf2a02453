/* How a command finds the server that holds a store.
 *
 * Besides its ports, the server serves its routes on a Unix socket, so that its owner's commands
 * work whatever TLS and tokens the ports ask for. The socket is abstract, which suits any file
 * system and any length of path, but has no permissions. So its name and a token that lasts for one
 * run are in a private file beside the store. After a crash, that file is stale. */
#pragma once

#include "control/tokens.h"

struct private_socket {
    char socket[64];
    char token[TOKEN_SIZE];
};

/* Chooses a name and a token, and returns a socket that is bound to the name. */
MUST_CHECK struct error *private_socket_bind(struct private_socket *address, int *socket);
MUST_CHECK struct error *private_socket_announce(const struct private_socket *address,
                                                 const char *store);
void private_socket_withdraw(const char *store);

/* ERROR_NOT_FOUND if no server has announced itself. */
MUST_CHECK struct error *private_socket_find(const char *store, struct private_socket *address);
