#include "net/address.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <strings.h>

void address_to_text(const union socket_address *address, char text[INET6_ADDRSTRLEN])
{
    if (address->any.sa_family == AF_INET)
        inet_ntop(AF_INET, &address->v4.sin_addr, text, INET6_ADDRSTRLEN);
    else if (IN6_IS_ADDR_V4MAPPED(&address->v6.sin6_addr))
        inet_ntop(AF_INET, &address->v6.sin6_addr.s6_addr[12], text, INET6_ADDRSTRLEN);
    else
        inet_ntop(AF_INET6, &address->v6.sin6_addr, text, INET6_ADDRSTRLEN);
}

struct text address_split(struct text address, struct text *port)
{
    *port = address;
    if (!text_starts_with(address, "["))
        return text_cut(port, ':');
    struct text host = text_cut(port, ']');
    text_cut(port, ':');
    return (struct text){host.data + 1, host.size - 1};
}

bool host_is_loopback(struct text host)
{
    char name[256];
    if (text_ends_with(host, "."))
        host.size--;
    if (snprintf(name, sizeof(name), "%.*s", TEXT_ARGS(host)) >= (int)sizeof(name))
        return false;
    struct in_addr v4;
    struct in6_addr v6;
    if (inet_pton(AF_INET, name, &v4) == 1)
        return ntohl(v4.s_addr) >> 24 == IN_LOOPBACKNET;
    if (inet_pton(AF_INET6, name, &v6) == 1)
        return IN6_IS_ADDR_LOOPBACK(&v6);
    const char *dot = strrchr(name, '.');
    return !strcasecmp(dot ? dot + 1 : name, "localhost");
}
