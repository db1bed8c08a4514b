// What ran, what went out and what asked, with a chart over time.

import { HANDLINGS, mark, OUTCOMES } from "./calls.js";
import { api, empty, h, heading, time } from "./parts.js";

const SPANS = { 1: "Today", 7: "7 days", 30: "30 days", 90: "90 days" };
/** How many rows of a list show before it is unfolded. */
const SHOWN = 8;

export async function overview({ query }) {
  const days = Object.hasOwn(SPANS, query.get("days")) ? query.get("days") : "7";
  const start = new Date();
  start.setHours(0, 0, 0, 0);
  start.setDate(start.getDate() - days + 1);
  const report = await api(`report?since=${start.toISOString()}`);
  const span = ([value, words]) =>
    h("a", { href: `#overview?days=${value}`, ariaCurrent: value === days ? "true" : null }, words);
  return h(
    "div.page",
    heading("Overview", `${sum(report.total)}, up to `, time(report.until), "."),
    h("p.switch", Object.entries(SPANS).map(span)),
    report.total.calls
      ? [chart(report), report.groups.rows.map(group), leftOut(report.groups)]
      : empty("No calls in this time", "Choose a longer one."),
  );
}

const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;
const sum = ({ calls, ran }) => `${count(calls, "call")}, of which ${ran} ran`;
const leftOut = ({ left_out }) => left_out && h("p.quiet", `${left_out} more had fewer calls.`);

/** A badge for each count, in the words of `table`. */
const counts = (numbers, table) =>
  Object.entries(numbers).map(([key, number]) => mark(table[key], `: ${number}`));

function chart({ since, periods, period_seconds, total }) {
  const most = Math.max(...periods.map((period) => period.calls));
  const length = period_seconds * 1000;
  const startOf = (index) => new Date(Date.parse(since) + index * length);
  // A day is named by its middle, since summer time moves its start by an hour.
  const name = (index) =>
    (period_seconds < 86_400
      ? startOf(index).toLocaleTimeString(undefined, { timeStyle: "short" })
      : startOf(index + 0.5).toLocaleDateString(undefined, { month: "short", day: "numeric" })
    ).replace(/\s/g, " ");
  const bar = ({ calls, handling }, index) => {
    const parts = Object.entries(handling);
    const words = parts.map(([key, number]) => `, ${HANDLINGS[key][1]}: ${number}`).join("");
    const title = `${name(index)}: ${count(calls, "call")}${words}`;
    const [from, to] = [startOf(index), new Date(startOf(index + 1) - 1)];
    const href = `#audit?since=${from.toISOString()}&until=${to.toISOString()}`;
    const part = ([key, number]) => {
      const element = h(`span.${key}`);
      element.style.height = `${(100 * number) / most}%`;
      return element;
    };
    return h("a", { href, title, ariaLabel: title }, parts.map(part));
  };
  const key = ([key, number]) =>
    h(
      `a.${key}`,
      { href: `#audit?handling=${key}&since=${since}` },
      `${HANDLINGS[key][1]}: ${number}`,
    );
  return h(
    "figure.card.chart",
    h("figcaption", `Calls each ${period_seconds < 86_400 ? "hour" : "day"}, at most ${most}`),
    h("div.bars", periods.map(bar)),
    h("p.line.quiet", h("span", name(0)), h("span", name(periods.length - 1))),
    h("p.legend", Object.entries(total.handling).map(key)),
  );
}

function group({ tenant, project, agents, total, tools, sent, stops }) {
  const by = ({ action, to }) => [h("b", to ?? "No named destination"), " by ", action];
  const why = ({ action, reason }) => [h("b", action), h("p.quiet", reason)];
  return h(
    "section.card.group",
    h("h2", project ?? agents.join(", ")),
    h("p.quiet", [tenant, project && agents.join(", "), sum(total)].filter(Boolean).join(" · ")),
    list("Ran", tools, (row) => [h("b", row.action), counts(row.outcomes, OUTCOMES)]),
    list("Went out", sent, (row) => [by(row), counts(row.handling, HANDLINGS)]),
    list("Asked or stopped", stops, (row) => [why(row), counts(row.handling, HANDLINGS)]),
  );
}

function list(title, ranked, cells) {
  const rows = ranked.rows.map((row) => {
    const [what, how] = cells(row);
    return h("li.line", h("div", what), h("span.end", how));
  });
  const rest = rows.splice(SHOWN);
  return h(
    "div.tally",
    h("h3", title),
    rows.length ? h("ul", rows) : h("p.quiet", "Nothing."),
    rest.length && h("details", h("summary.quiet", `${rest.length} more`), h("ul", rest)),
    leftOut(ranked),
  );
}
