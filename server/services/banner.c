/* --banner, which the page finds in the status. */
#include "server/services/service.h"

static struct error *start_banner(struct server *server, void **state)
{
    *state = (void *)options_text(server->options, OPTION_BANNER);
    return NULL;
}

static void write_banner(void *state, struct json *json)
{
    json_string(json, state);
}

const struct service banner_service = {"banner", start_banner, .write_status = write_banner};
