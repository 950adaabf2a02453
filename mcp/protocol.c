/* JSON-RPC and the protocol's revisions. Up to 2025-11-25 a client opens with `initialize`. From
 * 2026-07-28 each request names its revision in `_meta`, and HTTP repeats that in headers. */
#include "mcp/mcp.h"

#include "mcp/tools.h"

#include <math.h>

#define META "io.modelcontextprotocol/"
/* For which a client may keep the list of tools. It changes only with the program. */
#define CACHE_MILLISECONDS 3600000

/* The newest first, which is the only one without a handshake. */
static const char *const revisions[] = {"2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26",
                                        "2024-11-05"};

enum rpc_code {
    RPC_PARSE_ERROR = -32700,
    RPC_INVALID_REQUEST = -32600,
    RPC_METHOD_NOT_FOUND = -32601,
    RPC_INVALID_PARAMS = -32602,
    RPC_HEADER_MISMATCH = -32020,
    RPC_UNSUPPORTED_REVISION = -32022,
};

struct call {
    const struct mcp_host *host;
    struct text message, method;
    const struct json_node *id, *parameters;
    struct text revision; /* that it asks for; empty if it does not say */
    bool is_stateless;
    struct json json;
    struct buffer out;
    int status;
};

static bool has_handshake(struct text revision)
{
    for (size_t i = 1; i < ARRAY_SIZE(revisions); i++)
        if (text_is(revision, revisions[i]))
            return true;
    return false;
}

static struct text parameter(const struct call *call, const char *name)
{
    return json_string_of(json_member(call->parameters, name));
}

static void begin_answer(struct call *call, const char *member)
{
    struct json *json = &call->json;
    json_begin_object(json);
    json_key(json, "jsonrpc"), json_string(json, "2.0");
    json_key(json, "id");
    if (!call->id)
        json_null(json);
    else if (call->id->type == JSON_STRING)
        json_text(json, json_string_of(call->id));
    else
        json_integer(json, (int64_t)call->id->number);
    json_key(json, member), json_begin_object(json);
}

static void end_answer(struct call *call)
{
    json_end_object(&call->json);
    json_end_object(&call->json);
}

static void write_revisions(struct json *json)
{
    json_begin_array(json);
    for (size_t i = 0; i < ARRAY_SIZE(revisions); i++)
        json_string(json, revisions[i]);
    json_end_array(json);
}

static void refuse(struct call *call, enum rpc_code code, const char *message)
{
    struct json *json = &call->json;
    /* Older clients take any other status for a fault of the transport, and never read the error.
     */
    if (!call->is_stateless && (code == RPC_METHOD_NOT_FOUND || code == RPC_INVALID_PARAMS))
        call->status = 200;
    else
        call->status = code == RPC_METHOD_NOT_FOUND ? 404 : 400;
    begin_answer(call, "error");
    json_key(json, "code"), json_integer(json, code);
    json_key(json, "message"), json_string(json, message);
    if (code == RPC_UNSUPPORTED_REVISION) {
        json_key(json, "data"), json_begin_object(json);
        json_key(json, "requested"), json_text(json, call->revision);
        json_key(json, "supported"), write_revisions(json);
        json_end_object(json);
    }
    end_answer(call);
}

static void write_identity(struct json *json)
{
    json_raw(json, TEXT("{\"name\":\"profstore\",\"version\":\"" PROFSTORE_VERSION "\"}"));
}

static void begin_result(struct call *call, bool may_be_cached)
{
    struct json *json = &call->json;
    begin_answer(call, "result");
    if (!call->is_stateless)
        return;
    json_key(json, "resultType"), json_string(json, "complete");
    json_key(json, "_meta"), json_begin_object(json);
    json_key(json, META "serverInfo"), write_identity(json);
    json_end_object(json);
    if (may_be_cached) {
        json_key(json, "ttlMs"), json_integer(json, CACHE_MILLISECONDS);
        json_key(json, "cacheScope"), json_string(json, "private");
    }
}

/* Answers both `initialize` and `server/discover`. */
static void introduce(struct call *call)
{
    struct json *json = &call->json;
    begin_result(call, true);
    if (call->is_stateless) {
        json_key(json, "supportedVersions"), write_revisions(json);
    } else {
        struct text wanted = parameter(call, "protocolVersion");
        json_key(json, "protocolVersion");
        json_text(json, has_handshake(wanted) ? wanted : text_of(revisions[1]));
        json_key(json, "serverInfo"), write_identity(json);
    }
    json_key(json, "capabilities"), json_raw(json, TEXT("{\"tools\":{}}"));
    json_key(json, "instructions"), json_string(json, tools_instructions);
    end_answer(call);
}

/* A query that fails is a result, so that the model reads why and can try again. */
static void call_tool(struct call *call)
{
    const struct mcp_host *host = call->host;
    const struct json_node *arguments = json_member(call->parameters, "arguments");
    struct text name = parameter(call, "name"), answer = {0};
    if (!tool_exists(name)) {
        refuse(call, RPC_INVALID_PARAMS, "there is no such tool; tools/list names them");
        return;
    }
    if (arguments && arguments->type != JSON_OBJECT && arguments->type != JSON_NULL) {
        refuse(call, RPC_INVALID_PARAMS, "arguments must be an object");
        return;
    }
    struct error *err = host->relay ? host->relay(host->context, call->message, call->json.sink)
                                    : tool_run(host, name, arguments, &answer);
    if (host->relay && !err)
        return;
    struct json *json = &call->json;
    call->out.size = 0; /* of a relayed answer that broke off */
    begin_result(call, false);
    json_key(json, "isError"), json_bool(json, err);
    json_key(json, "content"), json_begin_array(json), json_begin_object(json);
    json_key(json, "type"), json_string(json, "text");
    json_key(json, "text"), json_text(json, err ? text_of(err->message) : answer);
    json_end_object(json), json_end_array(json);
    end_answer(call);
    error_destroy(err);
}

static bool headers_agree(const struct call *call, const struct mcp_headers *headers)
{
    return text_equal(text_of(headers->version), call->revision) &&
           text_equal(text_of(headers->method), call->method) &&
           (!text_is(call->method, "tools/call") ||
            text_equal(text_of(headers->name), parameter(call, "name")));
}

/* False if the request was refused. */
static bool check_revision(struct call *call, const struct mcp_headers *headers)
{
    const struct json_node *meta = json_member(call->parameters, "_meta");
    struct text stated = json_string_of(json_member(meta, META "protocolVersion"));
    call->revision = stated.size || !headers ? stated : text_of(headers->version);
    call->is_stateless = text_is(call->method, "server/discover") ||
                         (call->revision.size && !has_handshake(call->revision) &&
                          (stated.size || !text_is(call->method, "initialize")));
    if (!call->is_stateless)
        return true;
    if (stated.size && headers && !headers_agree(call, headers))
        refuse(call, RPC_HEADER_MISMATCH,
               "MCP-Protocol-Version, Mcp-Method and Mcp-Name must repeat what the body says");
    else if (call->revision.size && !text_is(call->revision, revisions[0]))
        refuse(call, RPC_UNSUPPORTED_REVISION, "this revision of the protocol is not served");
    else if (!stated.size || !json_member(meta, META "clientCapabilities"))
        refuse(call, RPC_INVALID_PARAMS,
               "params._meta needs " META "protocolVersion and " META "clientCapabilities");
    else
        return true;
    return false;
}

static bool is_id(const struct json_node *id)
{
    return id && (id->type == JSON_STRING ||
                  (id->type == JSON_NUMBER && fabs(id->number) <= 0x1p53 && !fmod(id->number, 1)));
}

static void dispatch(struct call *call, const struct json_node *root,
                     const struct mcp_headers *headers)
{
    const struct json_node *id = json_member(root, "id");
    call->id = is_id(id) ? id : NULL;
    call->method = json_string_of(json_member(root, "method"));
    call->parameters = json_member(root, "params");
    bool is_answer = json_member(root, "result") || json_member(root, "error");
    if (!text_is(json_string_of(json_member(root, "jsonrpc")), "2.0") ||
        (!is_answer && (!call->method.size || id != call->id))) {
        refuse(call, RPC_INVALID_REQUEST, "expected one JSON-RPC 2.0 request");
    } else if (!id || is_answer) {
        call->status = 202; /* no notification changes anything */
    } else if (!check_revision(call, headers)) {
        return;
    } else if (text_is(call->method, call->is_stateless ? "server/discover" : "initialize")) {
        introduce(call);
    } else if (text_is(call->method, "tools/call")) {
        call_tool(call);
    } else if (text_is(call->method, "tools/list")) {
        begin_result(call, true);
        json_key(&call->json, "tools"), tools_describe(&call->json);
        end_answer(call);
    } else if (text_is(call->method, "ping")) {
        begin_result(call, false);
        end_answer(call);
    } else {
        refuse(call, RPC_METHOD_NOT_FOUND, "there is no such method; this server has only tools");
    }
}

struct error *mcp_handle(const struct mcp_host *host, struct text message,
                         const struct mcp_headers *headers, struct mcp_answer *answer)
{
    struct arena *arena = host->query.arena;
    struct call call = {.host = host, .message = message, .out.arena = arena, .status = 200};
    struct sink sink = sink_to_buffer(&call.out);
    json_init(&call.json, &sink);
    const struct json_node *root;
    struct error *err = NULL;
    if (message.size > MCP_MAX_MESSAGE)
        refuse(&call, RPC_INVALID_REQUEST, "the message is longer than 1 MiB");
    else if (!(err = json_read_document(arena, message, &root)))
        dispatch(&call, root, headers);
    else
        refuse(&call, RPC_PARSE_ERROR, err->message);
    error_destroy(err);
    json_deinit(&call.json);
    *answer = (struct mcp_answer){text_trim(buffer_text(&call.out)), call.status};
    return sink_finish(&sink);
}
