// How a logged call and an event read, the same in the audit, the timeline and the overview.

import { badge, h } from "./parts.js";

/** The tone and the words of each way in which a call was let go or kept back. */
export const HANDLINGS = {
  allowed: ["good", "allowed"],
  observed: ["warn", "ran unasked under observe"],
  approved: ["good", "approved"],
  denied: ["bad", "denied"],
  waiting: ["warn", "waiting"],
  unanswered: ["plain", "no answer on record"],
  refused: ["bad", "refused by the policy"],
  dry_run: ["plain", "dry run"],
};

export const OUTCOMES = {
  committed: ["good", "committed"],
  failed: ["bad", "failed"],
  unknown: ["warn", "outcome unknown"],
  running: ["plain", "running"],
  unconfirmed: ["plain", "left to the agent's prompt"],
  pending: ["plain", "not run yet"],
  blocked: ["plain", "did not run"],
  dry_run: ["plain", "not sent"],
};

export const mark = ([tone, words], ...more) => [h(`span.badge.${tone}`, words, more), " "];

const alertMark = (kind) => mark(["warn", `alert: ${kind.replaceAll("_", " ")}`]);

/** What was decided, who answered, and how the call stands now. */
export const marks = (call) =>
  h(
    "span.marks",
    mark(HANDLINGS[call.handling], call.answered_by && ` by ${call.answered_by}`),
    call.revoked_by && mark(["warn", `taken back by ${call.revoked_by}`]),
    mark(OUTCOMES[call.outcome], call.settled_by && `, settled by ${call.settled_by}`),
    call.is_undone && mark(["plain", "undone"]),
    [...new Set(call.alerts)].map(alertMark),
  );

export const note = (call) =>
  call.note && h("p.note", `Note from ${call.answered_by}: `, h("q", call.note));

/** The kinds of an `alert` event, or the word that sums up another. */
export function eventMarks(event) {
  if (event.event === "alert") return (event.alerts ?? [event.alert]).map(alertMark);
  const { decision, execution, resolved_as, approval, change } = event;
  return badge(decision ?? execution ?? resolved_as ?? approval?.answer ?? change);
}

/** A link to a session's timeline, at a call if one is named. */
export function onTimeline({ session_id, decision_id }, ...children) {
  const at = decision_id ? `?call=${encodeURIComponent(decision_id)}` : "";
  return h("a", { href: `#sessions/${encodeURIComponent(session_id)}${at}` }, children);
}
