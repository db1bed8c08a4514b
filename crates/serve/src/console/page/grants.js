// The standing grants.

import { action, api, empty, h, heading, link, problem, send, time } from "./parts.js";

export const LAPSED =
  "The grant has lapsed: its tool was changed or removed, or the organisation's file has changed, so it allows nothing.";

/** Whose calls a grant covers. `session` is null for one that is not bound to a session. */
export const reach = (user, tenant, session) => [
  `For ${user} in ${tenant}, `,
  session
    ? ["in ", link("sessions", session, "this one session")]
    : "in all their sessions with any agent, except those of customers",
];

export async function grants(page) {
  const [list, failure] = [h("div"), problem()];
  let shown;
  page.follow = async () => {
    const all = await api("grants");
    if (shown === JSON.stringify(all)) return;
    shown = JSON.stringify(all);
    // One approval can make two grants, which are revoked together.
    const rows = [...Map.groupBy(all, (grant) => grant.decision_id)].map(([id, made]) =>
      row(made, () => send(page, failure, id, { verb: "revoke" })),
    );
    list.replaceChildren(
      rows.length
        ? h("ul.card.rows", rows)
        : empty("No standing grants", "You can make one when you approve a call."),
    );
  };
  await page.follow();
  return h(
    "div.page",
    heading(
      "Grants",
      "What no longer asks. A grant for one tool lapses if that tool's definition changes.",
    ),
    failure,
    list,
  );
}

function row(made, revoke) {
  const [{ decision_id, action: tool, approver, created_at }] = made;
  const terms = ({ allows, user, tenant, session_id, expires_at, has_lapsed }) => [
    has_lapsed && h("p.caution", LAPSED),
    allows.map((line) => h("p", h(has_lapsed ? "s" : "b", line))),
    h(
      "p.quiet",
      reach(user, tenant, session_id),
      expires_at ? [", until ", time(expires_at)] : !session_id && ", until revoked",
      ".",
    ),
  ];
  return h(
    "li.line",
    h(
      "div",
      made.map(terms),
      h(
        "p.quiet",
        `Made by ${approver ?? "a yes at the agent's own prompt"} · `,
        time(created_at),
        " · with ",
        link("inbox", decision_id, `a call to ${tool}`),
      ),
    ),
    action(
      "button.danger",
      { onclick: revoke, ariaLabel: `Revoke the grant made with ${tool}` },
      "Revoke",
    ),
  );
}
