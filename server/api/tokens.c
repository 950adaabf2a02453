/* What `profstore token` asks a running server for. */
#include "server/http/route.h"
#include "server/services/context.h"

/* The server is asked because its tokens may come from variables that the caller lacks. */
static struct error *get_tokens(struct request *request)
{
    struct error *err;
    static const struct option_set accepted = {.ids = {OPTION_FORMAT}};
    struct options options = options_in(request->arena, &accepted);
    const struct server *server = request->server;
    const char *format = request_parameter(request, "format");
    if ((err = options_set(&options, TEXT("format"), text_of(format))))
        return err;
    return tokens_write(server->tokens, server->endpoints, request_parameter(request, "only"),
                        options_integer(&options, OPTION_FORMAT),
                        reply_begin(request, 200, "text/plain; charset=utf-8"));
}

const struct route token_routes[] = {
    {"GET", TOKENS_PATH, ACCESS_ADMIN, .handle = get_tokens, .quick = true, .private = true},
    {0},
};
