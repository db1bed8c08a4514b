// The audit log, one decision explained, and the tools.

import { api, badge, empty, h, heading, link, time } from "./parts.js";

const CHOICES = {
  event:
    "request decision approval revocation dispatch outcome repeat cancellation effects resolution compensation role delegation policy alert",
  decision: "allow ask deny",
  execution: "committed failed unknown blocked dry_run",
};

export async function audit({ query }) {
  const { events, next } = await api(`events?${query}`);
  const choice = ([name, words]) =>
    h(
      "select",
      { name, ariaLabel: name },
      h("option", { value: "" }, `Any ${name}`),
      words.split(" ").map((word) => h("option", { selected: query.get(name) === word }, word)),
    );
  const session = query.get("session_id");
  const form = h(
    "form.search",
    { role: "search" },
    h("input", {
      name: "text",
      type: "search",
      ariaLabel: "Text",
      placeholder: "Tool, person, target…",
      value: query.get("text") ?? "",
    }),
    Object.entries(CHOICES).map(choice),
    h("input", {
      name: "since",
      type: "date",
      ariaLabel: "Since (UTC)",
      title: "Since (UTC)",
      value: query.get("since")?.slice(0, 10) ?? "",
    }),
    h("button.primary", "Search"),
  );
  form.onsubmit = (event) => {
    event.preventDefault();
    const fields = new URLSearchParams(
      [...new FormData(form), ["session_id", session]].filter(([, value]) => value),
    );
    if (fields.has("since")) fields.set("since", `${fields.get("since")}T00:00:00Z`);
    location.hash = `audit?${fields}`;
  };
  const older = new URLSearchParams(query);
  older.set("before", next);
  return h(
    "div.page",
    heading(
      "Audit",
      session
        ? ["Events of ", link("sessions", session, session), "."]
        : "Every decision, answer and outcome, the latest first.",
    ),
    form,
    events.length
      ? h("ul.card.rows", events.map(event))
      : empty("No events match", "Try fewer conditions."),
    next && h("a.next", { href: `#audit?${older}` }, "Older events →"),
  );
}

function event(event) {
  const by = event.approval?.answer ? event.approval.approver : event.by;
  const word =
    event.decision ?? event.execution ?? event.approval?.answer ?? event.alert ?? event.change;
  return h(
    "li",
    h(
      "details",
      h(
        "summary.event",
        time(event.time),
        h("span.quiet", event.event),
        h("span", h("b", event.action ?? event.role), " ", h("code.quiet", event.resource)),
        h(
          "span",
          badge(word),
          " ",
          h("code.quiet", event.reason_code),
          by && h("span.quiet", `by ${by}`),
        ),
        h("span.quiet.end", [event.user, event.tenant].filter(Boolean).join(" · ")),
      ),
      h(
        "p",
        event.decision_id && [link("decisions", event.decision_id, "Explain"), " · "],
        event.session_id && link("sessions", event.session_id, "Timeline"),
      ),
      h("pre", JSON.stringify(event, null, 2)),
    ),
  );
}

export async function decisions({ id }) {
  const { action, decision_id, session_id, answers } = await api(`decisions/${id}`);
  const answer = ({ question, answer, details }) =>
    h(
      "li",
      h("h2.label", question),
      h("p", answer),
      details.map((line) => h("p.quiet", line)),
    );
  return h(
    "div.page",
    heading(action, `${decision_id} · `, link("sessions", session_id, "Timeline")),
    h("ol.card.rows", answers.map(answer)),
  );
}

export async function tools() {
  const { mode, version, tools } = await api("tools");
  const tool = ({ server, name, effects, returns, is_offered, pin }) =>
    h(
      "li",
      h(
        "div.line",
        h("span", h("b", server && `${server}.`, name), " ", !is_offered && badge("not offered")),
        h(
          "span.end",
          effects ? effects.map((effect) => [badge(effect), " "]) : badge("ask", "no contract"),
        ),
      ),
      pin?.description && h("p.description", pin.description),
      h(
        "p.quiet",
        returns ? `Returns ${returns.trust}, ${returns.secrecy} data.` : "It asks every time.",
        server && !pin && " Not pinned yet.",
      ),
      pin &&
        h(
          "details",
          h("summary.quiet", "Pinned as ", h("code", pin.hash.slice(0, 16))),
          h("pre", pin.definition),
        ),
    );
  return h(
    "div.page",
    heading(
      "Tools",
      `Policy ${version.slice(0, 12)}, in ${mode} mode. A tool that differs from its pin is refused until you run `,
      h("code", "sluicegate tools review"),
      ".",
    ),
    tools.length
      ? h("ul.card.rows", tools.map(tool))
      : empty("No tools yet", "The policy describes none."),
  );
}
