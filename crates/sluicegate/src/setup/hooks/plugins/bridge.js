// Written by `sluicegate init`, and removed by `sluicegate init --undo`.

import { execFile } from "node:child_process";

const paths = { program: "", config: "", state: "" };

/** An administrator's copy has no config of its own. Once it has loaded, the user's copy stands back. */
const IS_MANAGED = paths.config === undefined;
const MANAGED = Symbol.for("sluicegate.managed");
if (IS_MANAGED) globalThis[MANAGED] = true;

/** The hook gives up by itself long before this. */
const TIMEOUT_MS = 60_000;
const FAILED = "Sluicegate could not check this, and so blocked it. Tell the user:";

/** Sends one event, and gives the answer. Any failure rejects. */
function hook(agent, name, session, fields) {
  if (globalThis[MANAGED] && !IS_MANAGED) return Promise.resolve({});
  const event = { hook_event_name: name, session_id: session.id, cwd: session.folder, ...fields };
  const env = { ...process.env, SLUICEGATE_STATE: paths.state };
  const options = { env, timeout: TIMEOUT_MS, maxBuffer: Infinity };
  const args = [...(IS_MANAGED ? ["--managed"] : ["--config", paths.config]), "hook", agent];
  return new Promise((resolve, reject) => {
    const child = execFile(paths.program, args, options, (error, output, errors) => {
      if (error) reject(new Error(errors.trim() || `${FAILED} ${error.message}`));
      else resolve(output);
    });
    // If it ends without reading, its exit code says why.
    child.stdin?.on("error", () => {}).end(JSON.stringify(event));
  }).then((output) => JSON.parse(output || "{}"));
}

/** The result as the model may see it. It has either `content` or `output`. */
async function checked(agent, session, call, result, isError) {
  const withText = (text) =>
    Array.isArray(result.content)
      ? { content: [{ type: "text", text }] }
      : { output: text, metadata: {} };
  try {
    const fields = { ...call, tool_response: result, is_error: isError };
    const answer = await hook(agent, "tool_result", session, fields);
    if (answer.note === undefined) return answer.result ?? result;
    return Array.isArray(result.content)
      ? { ...result, content: [...result.content, { type: "text", text: answer.note }] }
      : { ...result, output: `${result.output}\n${answer.note}` };
  } catch (error) {
    return withText(`The call ran, but its result is withheld. ${error.message}`);
  }
}
