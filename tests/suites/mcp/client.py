"""Usage: client.py auto|legacy URL TOKEN, or client.py auto|legacy COMMAND...

Lists the tools, asks a good and a bad question, and prints what came of it as JSON.
"""

import asyncio
import json
import sys

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client


async def main(mode, target, *rest):
    server = StdioServerParameters(command=target, args=list(rest))
    if target.startswith("http"):
        http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {rest[0]}"})
        server = streamable_http_client(target, http_client=http)
    async with Client(server, mode=mode) as client:
        tools = await client.list_tools()
        good = await client.call_tool("top", {"select": '{service.name="api"}', "limit": 1})
        bad = await client.call_tool("sql", {"query": "SELECT nothing"})
        outcome = {
            "revision": client.protocol_version,
            "tools": [tool.name for tool in tools.tools],
            "answers": [[result.is_error, result.content[0].text] for result in (good, bad)],
        }
    print(json.dumps(outcome))


asyncio.run(main(*sys.argv[1:]))
