// Puts OpenClaw's prompts, tool calls, results and attachments to `sluicegate hook openclaw`.

import { isUtf8 } from "node:buffer";
import { readFile } from "node:fs/promises";
import { homedir } from "node:os";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";

/** OpenClaw loads a plugin several times, and may use one copy before a call and another after it. */
const SHARED = Symbol.for("sluicegate");
globalThis[SHARED] ??= {
  /** By session key: the conversation, the key that started a subagent, and each sender's last message. */
  sessions: new Map(),
  parents: new Map(),
  messages: new Map(),
  /** Each running call as it was judged, or null if it was refused. */
  calls: new Map(),
};
const { sessions, parents, messages, calls } = globalThis[SHARED];
/** The HTTP API folds a request's earlier turns and tool results into its prompt, and marks them so. */
const FOLDED_HISTORY = /\[Current message - respond to this\]|^(\[.*\] )?Tool\b.*:/m;
const MOST_KEPT = 10_000;
/** Ours runs last, since the last rewrite is the one that runs. */
const LAST = { priority: Number.MIN_SAFE_INTEGER, timeoutMs: 2 * TIMEOUT_MS };

/** A gateway runs for months, so what was set longest ago is dropped. */
function keep(map, key, value) {
  map.delete(key);
  map.set(key, value);
  if (map.size > MOST_KEPT) map.delete(map.keys().next().value);
}

const keyOf = (ctx) => ctx.sessionKey ?? ctx.sessionId;
const idOf = (event, ctx) => `${keyOf(ctx)} ${event.toolCallId}`;

/** A subagent's calls belong to the conversation that started it. */
function sessionOf(ctx) {
  let key = keyOf(ctx);
  while (sessions.has(parents.get(key))) key = parents.get(key);
  if (!sessions.has(key))
    throw new Error(`${FAILED} the call is part of no turn that it has seen.`);
  return sessions.get(key);
}

/** Notes where the turn runs, and gives the briefing. */
async function begin(event, ctx) {
  const id = ctx.sessionId ?? ctx.sessionKey;
  if (sessions.get(keyOf(ctx))?.id !== id) {
    if (!ctx.workspaceDir) throw new Error(`${FAILED} the turn has no workspace.`);
    const session = { id, folder: ctx.workspaceDir };
    const hasHistory = event.messages.some((message) => message.role !== "custom");
    const source = hasHistory || !isFromPerson(ctx) ? "resume" : "startup";
    const { briefing } = await hook("openclaw", "session_start", session, { source });
    keep(sessions, keyOf(ctx), { ...session, briefing });
  }
  return sessionOf(ctx).briefing;
}

function isFromPerson(ctx) {
  const isRelayed = (ctx.inputProvenance?.kind ?? "external_user") !== "external_user";
  const isSubagent = parents.has(keyOf(ctx)) || /(^|:)subagent:/.test(keyOf(ctx));
  return ctx.trigger === "user" && !isRelayed && !isSubagent;
}

/** What the owner typed, if this is their turn. A channel's prompt may also quote other people. */
function ownersWords({ prompt, senderId, senderIsOwner }, ctx) {
  if (senderIsOwner !== true || !isFromPerson(ctx)) return undefined;
  const words = messages.get(`${keyOf(ctx)} ${senderId}`);
  if (words !== undefined && prompt.includes(words)) return words;
  return senderId === undefined && !FOLDED_HISTORY.test(prompt) ? prompt : undefined;
}

async function report(event, ctx, result, isError) {
  const id = idOf(event, ctx);
  const call = calls.get(id);
  calls.delete(id);
  if (call === null) return result;
  const unseen = { tool_name: event.toolName, tool_input: event.args ?? {} };
  return checked("openclaw", sessionOf(ctx), call ?? unseen, result, isError);
}

/** The text in a picture, or in a file of another encoding. */
function wordsIn(bytes) {
  const text = bytes.toString("latin1").replaceAll("\0", "");
  return (text.match(/[ -~]{8,}/g) ?? []).join("\n");
}

/** Why an attachment must not go out. A link is fetched, and a file is sent without being masked. */
async function objection(source, ctx) {
  if (/^https?:/i.test(source)) {
    const session = sessionOf(ctx);
    const call = { tool_name: "web_fetch", tool_input: { url: source } };
    const { refusal } = await hook("openclaw", "tool_call", session, call);
    if (refusal === undefined) await checked("openclaw", session, call, { output: "" }, false);
    return refusal;
  }
  // No model has written what is sent outside a turn, and OpenClaw's own store holds what it was sent.
  if (!sessions.has(keyOf(ctx)) || source.startsWith("media://")) return undefined;
  const session = sessionOf(ctx);
  const path = source.startsWith("file:")
    ? fileURLToPath(source)
    : resolve(session.folder, source.replace(/^~(?=[/\\])/, homedir()));
  const bytes = await readFile(path);
  const isText = isUtf8(bytes) && !bytes.includes(0);
  const result = { output: isText ? bytes.toString() : wordsIn(bytes) };
  const call = { tool_name: "reply", tool_input: { media: source } };
  const shown = await checked("openclaw", session, call, result, false);
  return shown.output?.startsWith(result.output) ? undefined : "It may hold a credential.";
}

/** Takes out what must not be attached, and says so. OpenClaw would send it all if this threw. */
async function onReply({ payload, sessionKey }, ctx) {
  const sources = new Set([payload.mediaUrl, ...(payload.mediaUrls ?? [])].filter(Boolean));
  const turn = { sessionKey: sessionKey ?? ctx.sessionKey };
  const reasons = await Promise.all(
    [...sources].map((source) => objection(source.trim(), turn).catch((error) => error.message)),
  );
  const kept = [...sources].filter((_, index) => reasons[index] === undefined);
  if (kept.length === sources.size) return undefined;
  const notes = reasons.filter(Boolean).map((why) => `Sluicegate left out an attachment. ${why}`);
  const text = [payload.text, ...notes].filter(Boolean).join("\n\n");
  return {
    payload: { ...payload, text, mediaUrl: kept[0], mediaUrls: kept, attachments: undefined },
  };
}

export default {
  id: "sluicegate",
  name: "Sluicegate",
  register(api) {
    api.on("before_dispatch", (event, ctx) => {
      keep(messages, `${keyOf(ctx)} ${event.senderId}`, event.content);
    });

    api.on("subagent_spawned", (_, { childSessionKey, requesterSessionKey }) => {
      if (!parents.has(childSessionKey) && childSessionKey !== requesterSessionKey) {
        keep(parents, childSessionKey, requesterSessionKey);
      }
    });

    api.on("before_prompt_build", async (event, ctx) => ({
      appendSystemContext: await begin(event, ctx),
    }));

    // OpenClaw blocks the turn if this throws.
    const onTurn = async (event, ctx) => {
      await begin(event, ctx);
      const prompt = ownersWords(event, ctx);
      const input = (fields) => hook("openclaw", "input", sessionOf(ctx), fields);
      // On a channel, the model is also shown what was quoted, and a group's other messages.
      if (prompt !== event.prompt || event.senderId !== undefined) await input({ source: "other" });
      if (prompt !== undefined) await input({ source: "interactive", prompt });
      return { outcome: "pass" };
    };
    api.on("before_agent_run", onTurn, LAST);

    const onCall = async (event, ctx) => {
      // Code mode's tool is called `exec` too.
      const call = {
        tool_name: event.toolKind ?? event.toolName,
        tool_input: event.params,
        tool_use_id: event.toolCallId && idOf(event, ctx),
      };
      keep(calls, idOf(event, ctx), null);
      try {
        // A link makes a `message` ask. A file does not, so its text is checked.
        const { media } = event.toolName === "message" ? event.params : {};
        const why = media && !media.includes(":") && (await objection(media.trim(), ctx));
        if (why) return { block: true, blockReason: `Sluicegate did not send this file. ${why}` };
        const { refusal, input } = await hook("openclaw", "tool_call", sessionOf(ctx), call);
        if (refusal !== undefined) return { block: true, blockReason: refusal };
        keep(calls, idOf(event, ctx), { ...call, tool_input: input ?? event.params });
        return input && { params: input };
      } catch (error) {
        return { block: true, blockReason: error.message };
      }
    };
    api.on("before_tool_call", onCall, LAST);

    api.registerAgentToolResultMiddleware(
      async (event, ctx) => ({
        result: { details: {}, ...(await report(event, ctx, event.result, event.isError)) },
      }),
      { runtimes: ["openclaw", "codex"] },
    );

    // A call inside `tool_call` may end only here. The model gets its result through the outer one.
    api.on("after_tool_call", async (event, ctx) => {
      if (!calls.get(idOf(event, ctx))) return;
      await report(event, ctx, event.result ?? { output: event.error }, event.error !== undefined);
    });

    api.on("reply_payload_sending", onReply, LAST);

    api.on("session_end", async (event, ctx) => {
      const session = sessions.get(keyOf(ctx));
      if (session?.id === event.sessionId) await hook("openclaw", "session_shutdown", session, {});
    });
  },
};
