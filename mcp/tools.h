/* The tools: one for each report that has rows, and one for SQL. Private to this folder. */
#pragma once

#include "mcp/mcp.h"
#include "proto/json/document.h"

/* What a client may tell its model about the tools as a whole. */
extern const char tools_instructions[];

/* Writes the array that tools/list gives. */
void tools_describe(struct json *json);
bool tool_exists(struct text name);
/* Gives the answer as text, in the arena of the host's query. */
MUST_CHECK struct error *tool_run(const struct mcp_host *host, struct text name,
                                  const struct json_node *arguments, struct text *answer);
