// Does what client.py does, with the TypeScript SDK.
import process from 'node:process';

import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';

const [mode, target, ...rest] = process.argv.slice(2);
const client = new Client({ name: 'test', version: '0' }, { versionNegotiation: { mode } });
await client.connect(
  target.startsWith('http')
    ? new StreamableHTTPClientTransport(new URL(target), {
        requestInit: { headers: { Authorization: `Bearer ${rest[0]}` } },
      })
    : new StdioClientTransport({ command: target, args: rest }),
);
const { tools } = await client.listTools();
const results = [
  await client.callTool({ name: 'top', arguments: { select: '{service.name="api"}', limit: 1 } }),
  await client.callTool({ name: 'sql', arguments: { query: 'SELECT nothing' } }),
];
const outcome = {
  revision: client.getNegotiatedProtocolVersion(),
  tools: tools.map((tool) => tool.name),
  answers: results.map((result) => [result.isError, result.content[0].text]),
};
console.log(JSON.stringify(outcome));
await client.close();
