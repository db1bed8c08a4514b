// Drives an official TypeScript SDK client for clients.py: a request on each line of stdin,
// and its answer on a line of stdout.
const readline = require("node:readline");

const { modern, launch, elicited, sampled, sampling } = JSON.parse(process.argv[2]);
const identity = { name: "interop", version: "1" };
const capabilities = { elicitation: { form: {} }, ...(sampling && { sampling: {} }) };
const events = { progress: [], logs: [], elicitations: [], samplings: [] };

const record = (list, answer) => (message) => {
  const { _meta, ...params } = message.params;
  list.push(params);
  return answer;
};
const onLog = record(events.logs);
const onElicitation = record(events.elicitations, elicited);
const onSampling = record(events.samplings, sampled);
const onprogress = ({ progress, total }) => events.progress.push([progress, total]);

function transport(Stdio, Http) {
  if (!launch.url) return new Stdio(launch);
  const headers = { Authorization: `Bearer ${launch.token}` };
  return new Http(new URL(launch.url), { requestInit: { headers } });
}

async function connectLegacy() {
  const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
  const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");
  const http = require("@modelcontextprotocol/sdk/client/streamableHttp.js");
  const types = require("@modelcontextprotocol/sdk/types.js");
  const client = new Client(identity, { capabilities });
  client.setNotificationHandler(types.LoggingMessageNotificationSchema, onLog);
  client.setRequestHandler(types.ElicitRequestSchema, onElicitation);
  if (sampling) client.setRequestHandler(types.CreateMessageRequestSchema, onSampling);
  await client.connect(transport(StdioClientTransport, http.StreamableHTTPClientTransport));
  return { client, callTool: (params) => client.callTool(params, undefined, { onprogress }) };
}

async function connectModern() {
  const { Client, LOG_LEVEL_META_KEY, ...http } = require("@modelcontextprotocol/client");
  const { StdioClientTransport } = require("@modelcontextprotocol/client/stdio");
  const client = new Client(identity, { capabilities, versionNegotiation: { mode: "auto" } });
  client.setNotificationHandler("notifications/message", onLog);
  client.setRequestHandler("elicitation/create", onElicitation);
  if (sampling) client.setRequestHandler("sampling/createMessage", onSampling);
  await client.connect(transport(StdioClientTransport, http.StreamableHTTPClientTransport));
  const _meta = { [LOG_LEVEL_META_KEY]: "debug" };
  return { client, callTool: (params) => client.callTool({ ...params, _meta }, { onprogress }) };
}

async function main() {
  const { client, callTool } = await (modern ? connectModern() : connectLegacy());
  const methods = {
    era: () => (modern ? client.getProtocolEra() : "legacy"),
    events: () => events,
    "tools/list": () => client.listTools(),
    "tools/call": callTool,
    "resources/list": () => client.listResources(),
    "resources/templates/list": () => client.listResourceTemplates(),
    "resources/read": (params) => client.readResource(params),
    "prompts/list": () => client.listPrompts(),
    "prompts/get": (params) => client.getPrompt(params),
    "completion/complete": (params) => client.complete(params),
    "logging/setLevel": ({ level }) => client.setLoggingLevel(level),
  };
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const { method, params } = JSON.parse(line);
    try {
      console.log(JSON.stringify({ result: await methods[method](params) }));
    } catch (error) {
      console.log(JSON.stringify({ error: { code: error.code, message: error.message } }));
    }
  }
  await client.close();
}

main();
