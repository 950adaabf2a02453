#include "bench/common/tool.h"

#include <stdio.h>
#include <string.h>

static const struct {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} commands[] = {
    {"generate", generate_main, "write the requests that a made-up fleet would send"},
    {"compress", compress_main, "compress each request of a file, ahead of sending"},
    {"send", send_main, "send a file's requests, and report statuses and latency"},
};

int main(int argc, char **argv)
{
    for (size_t i = 0; argc > 1 && i < ARRAY_SIZE(commands); i++)
        if (!strcmp(argv[1], commands[i].name))
            return commands[i].run(argc - 1, argv + 1);

    bool asked = argc == 2 && !strcmp(argv[1], "--help");
    FILE *out = asked ? stdout : stderr;
    fputs("Usage: profstore-bench COMMAND [--help]\n\n", out);
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
        fprintf(out, "  %-10s%s\n", commands[i].name, commands[i].summary);
    return asked ? 0 : 2;
}
