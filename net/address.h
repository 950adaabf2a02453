/* Hosts and ports, as sockets and as text. */
#pragma once

#include "base/text.h"

#include <netinet/in.h>

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* Without its port. An IPv4 address is shown as one, also on an IPv6 socket. */
void address_to_text(const union socket_address *address, char text[INET6_ADDRSTRLEN]);
/* Splits HOST:PORT or [HOST]:PORT. The port is empty if there is none. */
struct text address_split(struct text address, struct text *port);
/* Whether this name or literal address can only ever mean this machine. */
bool host_is_loopback(struct text host);
