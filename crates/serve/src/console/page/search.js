// A search form whose conditions live in the address, so that a search can be shared.

import { h } from "./parts.js";

const DATES = { since: ["From", "T00:00:00"], until: ["To", "T23:59:59.999"] };

export const textField = (query, placeholder) =>
  h("input", {
    name: "text",
    type: "search",
    ariaLabel: "Text",
    placeholder,
    value: query.get("text") ?? "",
  });

/** `options` holds each value with its words. */
export const choiceField = (query, name, label, options) =>
  h(
    "select",
    { name, ariaLabel: label },
    h("option", { value: "" }, `Any ${label}`),
    options.map(([value, words]) =>
      h("option", { value, selected: query.get(name) === value }, words),
    ),
  );

/** Both are days of the browser's time zone, in which the rows show their times. */
export const dateFields = (query) =>
  Object.entries(DATES).map(([name, [label]]) => {
    const date = new Date(query.get(name) ?? Number.NaN);
    const local = new Date(date - date.getTimezoneOffset() * 60_000);
    const value = local.toJSON()?.slice(0, 10) ?? "";
    return h("label", label, h("input", { name, type: "date", max: "9998-12-31", value }));
  });

/** The conditions named in `kept` stay as they are in the address. */
export function searchForm(view, page, kept, ...fields) {
  const form = h("form.search", { role: "search" }, fields, h("button.primary", "Search"));
  form.onsubmit = (event) => {
    event.preventDefault();
    const given = [...new FormData(form), ...kept.map((name) => [name, page.query.get(name)])];
    const conditions = given
      .filter(([, value]) => value?.trim())
      .map(([name, value]) => [
        name,
        name in DATES ? new Date(value + DATES[name][1]).toISOString() : value.trim(),
      ]);
    const before = location.hash;
    location.hash = `${view}?${new URLSearchParams(conditions)}`;
    if (location.hash === before) page.refresh();
  };
  return form;
}

/** A link to the same search from `before` on, if there is more. */
export function nextPage(view, query, before, words) {
  const older = new URLSearchParams(query);
  older.set("before", before);
  return before && h("a.next", { href: `#${view}?${older}` }, `${words} →`);
}
