// Puts OpenCode's prompts, tool calls and results to `sluicegate hook opencode`.

/** Gives `target` the fields of `source` and no others, since OpenCode uses the very object that it passed. */
function become(target, source) {
  const fields = { ...source };
  for (const name of Object.keys(target)) delete target[name];
  Object.assign(target, fields);
}

export const Sluicegate = async ({ client, directory }) => {
  const sessions = new Map();
  const briefings = new Map();
  /** The arguments of each command that a message is about to be made from. */
  const commands = new Map();
  /** Each running call, as it was judged, and the arguments that the model wrote. */
  const running = new Map();

  /** A subagent's calls belong to the conversation at the top. */
  async function start(id) {
    const { data } = await client.session.get({ path: { id }, throwOnError: true });
    if (data.parentID) return sessionOf(data.parentID);
    const session = { id, folder: directory };
    // A fork has a new id and old messages.
    const earlier = await client.session.messages({ path: { id }, query: { limit: 1 } });
    const source = earlier.data?.length === 0 ? "startup" : "resume";
    briefings.set(id, (await hook("opencode", "session_start", session, { source })).briefing);
    return session;
  }

  async function sessionOf(id) {
    if (!sessions.has(id)) sessions.set(id, await start(id));
    return sessions.get(id);
  }

  /** `task` can write to any session. In one that is no subagent's, that would pass for the user's words. */
  async function checkResumed(id, own) {
    const top = await sessionOf(id).catch(() => undefined);
    if (top?.id !== own.id || id === own.id) {
      throw new Error("Sluicegate: `task_id` must name a subagent of this conversation.");
    }
  }

  function finish(sessionID, callID) {
    const found = running.get(`${sessionID} ${callID}`);
    running.delete(`${sessionID} ${callID}`);
    // The model is to see its own command in the history, and not the wrapped one.
    if (found) become(found.args, found.written);
    return found?.call;
  }

  return {
    // A command's template can fill in files and the output of programs. Only its arguments were typed.
    "command.execute.before": async (input) => {
      commands.set(input.sessionID, input.arguments);
    },

    "chat.message": async ({ sessionID }, { parts }) => {
      const command = commands.get(sessionID);
      commands.delete(sessionID);
      const session = await sessionOf(sessionID);
      // OpenCode reads each `@path` in a task's prompt, with no tool call.
      if (session.id !== sessionID && parts.some((part) => part.type === "file")) {
        throw new Error("Sluicegate: name a subagent's files without `@`, and let it read them.");
      }
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic);
      const prompt = command ?? typed.map((part) => part.text).join("\n");
      const isTyped = session.id === sessionID && (command !== undefined || typed.length > 0);
      if (!isTyped || command !== undefined || typed.length < parts.length) {
        await hook("opencode", "input", session, { source: "program" });
      }
      if (!isTyped) return;
      const { warning } = await hook("opencode", "input", session, {
        source: "interactive",
        prompt,
      });
      if (warning) await client.tui.showToast({ body: { message: warning, variant: "warning" } });
    },

    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      const briefing = briefings.get(sessions.get(sessionID)?.id);
      // Some models take only one system message.
      if (briefing) system.push([...system.splice(-1), briefing].join("\n\n"));
    },

    // OpenCode blocks the call if this throws.
    "tool.execute.before": async ({ tool, sessionID, callID }, { args }) => {
      const session = await sessionOf(sessionID);
      if (tool === "task" && args.task_id) await checkResumed(args.task_id, session);
      const written = { ...args };
      const call = { tool_name: tool, tool_input: written, tool_use_id: `${sessionID} ${callID}` };
      const answer = await hook("opencode", "tool_call", session, call);
      if (answer.refusal !== undefined) throw new Error(answer.refusal);
      if (answer.input !== undefined) become(args, answer.input);
      running.set(call.tool_use_id, { call: { ...call, tool_input: { ...args } }, args, written });
    },

    "tool.execute.after": async ({ tool, sessionID, callID, args }, result) => {
      const call = finish(sessionID, callID) ?? { tool_name: tool, tool_input: args ?? {} };
      if (!result) return;
      const session = await sessionOf(sessionID);
      const { attachments, title, ...told } = result;
      const shown = await checked("opencode", session, call, told, result.isError === true);
      if (shown !== told) become(result, { title, attachments, ...shown });
    },

    // A call that fails has no hook of its own, and its text cannot be replaced.
    event: async ({ event }) => {
      const part = event.type === "message.part.updated" ? event.properties.part : undefined;
      const call = part?.state?.status === "error" && finish(part.sessionID, part.callID);
      if (!call) return;
      const fields = {
        ...call,
        tool_response: part.state.error,
        is_error: true,
        can_replace: false,
      };
      await hook("opencode", "tool_result", sessions.get(part.sessionID), fields).catch(() => {});
    },

    dispose: async () => {
      const end = (session) => hook("opencode", "session_shutdown", session, {});
      await Promise.allSettled([...new Set(sessions.values())].map(end));
    },
  };
};
