/* /mcp: the Model Context Protocol over HTTP. Each message is one POST, with no session or stream.
 */
#include "mcp/mcp.h"
#include "server/api/api.h"

static struct error *answer_message(struct request *request)
{
    if (!request_has_type(request, "application/json"))
        return error_new(ERROR_UNSUPPORTED, "a message must be sent as application/json");
    struct mcp_host host = {.query = request_query(request),
                            .path = request->server->path,
                            .sql_limits = request_sql_limits(request)};
    struct mcp_headers headers = {request_header(request, "MCP-Protocol-Version"),
                                  request_header(request, "Mcp-Method"),
                                  request_header(request, "Mcp-Name")};
    bool is_relayed = request_parameter(request, MCP_RELAYED);
    struct mcp_answer answer;
    struct error *err = mcp_handle(&host, request->body, is_relayed ? NULL : &headers, &answer);
    if (err)
        return err;
    sink_text(reply_begin(request, is_relayed ? 200 : answer.status,
                          answer.json.size ? "application/json" : NULL),
              answer.json);
    return NULL;
}

/* Clients try GET for a stream and DELETE to end a session, and take this status for a no. */
static struct error *refuse_method(struct request *request)
{
    reply_header(request, "Allow", "POST");
    sink_string(reply_begin(request, 405, "text/plain"), "MCP messages are sent with POST\n");
    return NULL;
}

const struct route mcp_routes[] = {
    {"POST", MCP_PATH, ACCESS_READ, answer_message, .max_body = MCP_MAX_MESSAGE},
    {"GET", MCP_PATH, ACCESS_READ, refuse_method, .quick = true},
    {"DELETE", MCP_PATH, ACCESS_READ, refuse_method, .quick = true},
    {0},
};
