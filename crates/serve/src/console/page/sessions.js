// Sessions, and the timeline of one.

import { api, badge, empty, excerpt, h, heading, link, time } from "./parts.js";

const VERDICTS = { ask: "stopped to ask", deny: "denied" };

const labels = ({ exposed, label }) => [
  badge(exposed ? "exposed" : "clean"),
  " ",
  badge(label.secrecy),
];

const title = ({ principal }) => `${principal.agent} for ${principal.user}`;

export async function sessions(page) {
  if (page.id) return timeline(await api(`sessions/${page.id}`));
  const all = await api("sessions");
  const row = (session) =>
    h(
      "li.line",
      h(
        "span",
        link("sessions", session.session_id, h("b", title(session))),
        h(
          "p.quiet",
          [session.principal.tenant, session.customer, session.key].filter(Boolean).join(" · "),
        ),
      ),
      h("span.end", labels(session), " ", time(session.active_at)),
    );
  return h(
    "div.page",
    heading("Sessions", "What each agent has read and done, the most recently active first."),
    all.length
      ? h("ul.card.rows", all.map(row))
      : empty("No sessions yet", "One starts when an agent connects."),
  );
}

function timeline({ session, requests, steps, is_cut }) {
  const items = steps.map((step) => item(step, steps));
  const list = h("ol", items);
  const drawing = svg("svg", { class: "paths", "aria-hidden": "true" });
  new ResizeObserver(() => drawing.replaceChildren(...paths(steps, items))).observe(list);
  return h(
    "div.page",
    heading(
      title(session),
      `${session.principal.tenant} · ${session.session_id} `,
      labels(session),
      " ",
      h("a", { href: `#audit?session_id=${session.session_id}` }, "Audit events"),
    ),
    requests.length > 0 &&
      h("details.card.request", h("summary", "Latest request"), h("blockquote", requests.at(-1))),
    is_cut && h("p.quiet", "Earlier steps are in the audit log."),
    steps.length
      ? h("div.timeline", drawing, list)
      : empty("No calls yet", "This session has done nothing so far."),
  );
}

function item(step, steps) {
  const verdict = VERDICTS[step.decision];
  const kind = verdict ? "stopped" : step.is_untrusted ? "source" : "plain";
  const path = (path) =>
    path.excerpt
      ? excerpt(path.excerpt)
      : h("p.quiet", "Untrusted content had come in: ", h("b", steps[path.from].title), ".");
  return h(
    `li.${kind}`,
    h(
      "div.card",
      h(
        "div.line",
        h(
          "span",
          step.decision_id ? link("decisions", step.decision_id, h("b", step.title)) : step.title,
          " ",
          step.resource && [h("code.quiet", step.resource), " "],
          step.is_untrusted && badge("untrusted", "untrusted source"),
          " ",
          verdict && badge(step.decision, verdict),
          " ",
          step.answer &&
            badge(step.answer.answer, `${step.answer.answer} by ${step.answer.approver}`),
          " ",
          badge(step.execution, step.execution === "blocked" ? "did not run" : step.execution),
        ),
        time(step.time),
      ),
      verdict && h("p", step.reason),
      step.paths.map(path),
    ),
  );
}

function svg(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

/** An arrow from each source to each call that it led to. Every source has its own lane. */
function paths(steps, items) {
  const dot = (index) => items[index].offsetTop + 24;
  const sources = [...new Set(steps.flatMap((step) => step.paths.map((path) => path.from)))];
  return steps.flatMap((step, to) =>
    [...new Map(step.paths.map((path) => [path.from, path])).values()].flatMap((path) => {
      const edge = items[to].offsetLeft - 4;
      const lane = edge * (0.45 - (sources.indexOf(path.from) % 3) * 0.19);
      const [start, end] = [dot(path.from), dot(to)];
      const line = `M${edge} ${start}H${lane + 10}q-10 0-10 10V${end - 10}q0 10 10 10H${edge}`;
      return [
        svg("path", { d: line, class: path.excerpt ? "traced" : "exposed" }),
        svg("path", { d: `M${edge - 6} ${end - 5}l6 5-6 5` }),
      ];
    }),
  );
}
