// Signing in, moving between views, and asking every second what waits.

import { inbox, together } from "./inbox.js";
import { overview } from "./overview.js";
import { api, empty, guarded, h } from "./parts.js";
import { audit, decisions, grants, tools } from "./records.js";
import { sessions } from "./sessions.js";

const VIEWS = new Map(
  Object.entries({ inbox, together, overview, sessions, audit, decisions, tools, grants }),
);
/** The tab of each view that has none of its own. */
const TABS = { decisions: "audit", together: "inbox" };
const $ = (selector) => document.querySelector(selector);
let latest = null;
let trouble = "";
let visits = 0;
/** What the current view does when the waiting calls change. */
let follow = null;

function place() {
  const [path, query] = location.hash.slice(1).split("?");
  const [name, id] = path.split("/");
  return { name: VIEWS.has(name) ? name : "inbox", id, query: new URLSearchParams(query) };
}

async function show() {
  if (!latest) return;
  const { name, id, query } = place();
  const visit = ++visits;
  const page = { id, query, waiting: latest.waiting, refresh: () => poll().then(show) };
  const view = await VIEWS.get(name)(page).catch((error) =>
    empty("Cannot show this", error.message),
  );
  if (visit !== visits) return;
  follow = page.follow;
  for (const tab of document.querySelectorAll("nav a")) {
    tab.ariaCurrent = tab.hash === `#${TABS[name] ?? name}` ? "page" : null;
  }
  $("main").replaceChildren(view);
  (id && $("article") ? $("article") : $("main")).focus({ preventScroll: true });
  scrollTo(0, 0);
}

function warn(text) {
  if (text !== trouble) $("#banner").replaceChildren(text && h("p", text));
  trouble = text;
}

function signedOut() {
  localStorage.removeItem("token");
  [latest, follow] = [null, null];
  visits++;
  warn("");
  $("main").replaceChildren();
  $("#bar").hidden = true;
  $("#sign-in").hidden = false;
  $("#sign-in input").focus();
  api("issuer").then(
    ({ is_offered }) => Object.assign($("#at-issuer"), { hidden: !is_offered }),
    (error) => warn(error.message),
  );
}

async function poll() {
  const before = latest;
  try {
    latest = await api(document.hidden ? "inbox" : "inbox?visible");
  } catch (error) {
    if (error.status === 401) return signedOut();
    return warn(
      error.status ? error.message : "Sluicegate does not answer, so this page may be out of date.",
    );
  }
  const { login, waiting } = latest;
  warn(
    latest.trouble
      ? `The policy was not reloaded, and the old one stays in force: ${latest.trouble}`
      : "",
  );
  if (JSON.stringify(before?.waiting) === JSON.stringify(waiting)) return;
  $("#bar").hidden = false;
  $("#sign-in").hidden = true;
  $("#who").replaceChildren(h("span", login.name, login.tenant && ` · ${login.tenant}`));
  Object.assign($("#count"), { textContent: waiting.length, hidden: !waiting.length });
  $("#spoken").textContent = `${waiting.length} waiting for approval`;
  document.title = `${waiting.length ? `(${waiting.length}) ` : ""}Sluicegate`;
  await (before ? follow?.(waiting) : show());
}

async function signIn(credentials, route = "login") {
  localStorage.token = (await api(route, credentials)).token;
  $("#sign-in").reset();
  await poll();
}

$("#sign-in").onsubmit = guarded($("#sign-in .problem"), ({ target }) =>
  signIn(Object.fromEntries(new FormData(target))),
);
$("#at-issuer").onclick = guarded($("#sign-in .problem"), async () => {
  const { address, attempt } = await api("issuer", {});
  sessionStorage.away = JSON.stringify({ attempt, hash: location.hash });
  location.assign(address);
});
$("#sign-out").onclick = () => api("logout", {}).finally(signedOut);
addEventListener("hashchange", show);

const code = place().query.get("code");
const query = Object.fromEntries(new URLSearchParams(location.search));
if (query.state && sessionStorage.away) {
  const { attempt, hash } = JSON.parse(sessionStorage.away);
  sessionStorage.removeItem("away");
  history.replaceState(null, "", `/${hash}`);
  await signIn({ attempt, query }, "issuer/return").catch((error) => {
    signedOut();
    $("#sign-in .problem").append(h("span", error.message));
  });
} else if (code) {
  history.replaceState(null, "", location.hash.split("?")[0]);
  await signIn({ secret: code }).catch(signedOut);
} else {
  await (localStorage.token ? poll() : signedOut());
}
for (;;) {
  await new Promise((resolve) => setTimeout(resolve, 1000));
  if (localStorage.token) await poll().catch((error) => warn(error.message));
}
