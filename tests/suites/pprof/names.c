/* Preloaded, it resolves names under .test from the file $NAMES, which has an address on each line.
 * No such name reaches a real resolver. */
#include <dlfcn.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                struct addrinfo **found)
{
    __typeof__(getaddrinfo) *real = dlsym(RTLD_NEXT, "getaddrinfo");
    if (!name || !strstr(name, ".test"))
        return real(name, service, hints, found);

    FILE *file = fopen(getenv("NAMES"), "re");
    if (!file)
        return EAI_AGAIN;
    struct addrinfo **end = found;
    *end = NULL;
    for (char address[64]; fscanf(file, "%63s", address) == 1;)
        for (real(address, service, hints, end); *end;)
            end = &(*end)->ai_next;
    fclose(file);
    return *found ? 0 : EAI_NONAME;
}
