// Signing in, moving between views, and asking every second what is so.

import { grants } from "./grants.js";
import { inbox, together } from "./inbox.js";
import "./keys.js";
import { overview } from "./overview.js";
import { api, empty, guarded, h, isPassing, login, setStale } from "./parts.js";
import { audit, decisions, tools } from "./records.js";
import { sessions } from "./sessions.js";

const VIEWS = new Map(
  Object.entries({ inbox, together, overview, sessions, audit, decisions, tools, grants }),
);
/** The tab of each view that has none of its own. */
const TABS = { decisions: "audit", together: "inbox" };
const $ = (selector) => document.querySelector(selector);
/** With no news for this long, the page says that it may be out of date. */
const SILENCE_MS = 4000;
const SILENT = "Sluicegate does not answer.";
let latest = null;
let heardAt = 0;
let trouble = "";
let visits = 0;
/** What brings the current view up to date. */
let follow = null;
let polling = Promise.resolve();
/** Each call's unsent note. They outlast an ended login, but not a change of person. */
let drafts = { of: null, notes: new Map() };

function place() {
  const [path, query] = location.hash.slice(1).split("?");
  const [name, id] = path.split("/");
  return { name: VIEWS.has(name) ? name : "inbox", id, query: new URLSearchParams(query) };
}

async function show() {
  if (!latest) return;
  const { name, id, query } = place();
  const visit = ++visits;
  const refresh = () => poll().then(show);
  const page = { id, query, waiting: latest.waiting, notes: drafts.notes, sync: poll, refresh };
  const build = async () => {
    const view = await VIEWS.get(name)(page);
    // News that came while it loaded went to the view before it.
    if (latest && latest.waiting !== page.waiting) await page.follow?.(latest.waiting);
    return view;
  };
  const view = await build().catch((error) => {
    page.follow = isPassing(error) ? show : null;
    return empty("Cannot show this", error.message, page.follow && " Trying again…");
  });
  if (visit !== visits) return;
  follow = page.follow;
  for (const tab of document.querySelectorAll("nav a")) {
    tab.ariaCurrent = tab.hash === `#${TABS[name] ?? name}` ? "page" : null;
  }
  $("main").replaceChildren(view);
  (id && $("article") ? $("article") : $("main")).focus({ preventScroll: true });
  scrollTo(0, 0);
  page.shown?.();
}

function warn(text) {
  if (text !== trouble) $("#banner").replaceChildren(text && h("p", text));
  trouble = text;
}

function doubt(cause) {
  setStale(true);
  warn(`${cause} This page may be out of date, and takes no answers for now.`);
}

/** Takes up another login, or none. Nothing that the last one saw stays on the page. */
function adopt(token) {
  login.token = token;
  [latest, follow, heardAt] = [null, null, Date.now()];
  visits++;
  warn("");
  setStale(false);
  for (const part of ["main", "#who", "#spoken"]) $(part).replaceChildren();
  document.title = "Sluicegate";
  $("#bar").hidden = true;
  $("#sign-in").hidden = Boolean(token);
}

function signedOut(reason) {
  if (localStorage.token === login.token) localStorage.removeItem("token");
  adopt(null);
  $("#sign-in .problem").replaceChildren(reason ? h("span", reason) : "");
  $("#sign-in input").focus();
  api("issuer").then(
    ({ is_offered }) => Object.assign($("#at-issuer"), { hidden: !is_offered }),
    (error) => warn(error.message),
  );
}

/** One after another, so that an old answer never overwrites a newer one. */
function poll() {
  polling = polling.then(async () => {
    const { token } = login;
    if (!token) return;
    try {
      const news = await api(document.hidden ? "inbox" : "inbox?visible");
      if (token === login.token) await take(news);
    } catch (error) {
      if (token !== login.token) return;
      if (error.status !== 401) return doubt(error.message);
      signedOut("Your login has expired or was ended. Sign in again to go on where you were.");
    }
  });
  return polling;
}

async function take(news) {
  const before = latest;
  latest = news;
  const { name, tenant } = news.login;
  const count = news.waiting.length;
  if (!before) {
    const person = JSON.stringify(news.login);
    if (drafts.of !== person) drafts = { of: person, notes: new Map() };
    $("#bar").hidden = false;
    $("#who").replaceChildren(h("span", name, tenant && ` · ${tenant}`));
  }
  if (before?.waiting.length !== count) {
    Object.assign($("#count"), { textContent: count, hidden: !count });
    $("#spoken").textContent = `${count} waiting for approval`;
    document.title = `${count ? `(${count}) ` : ""}Sluicegate`;
  }
  await (before ? follow?.(news.waiting) : show());
  if (latest !== news) return;
  heardAt = Date.now();
  setStale(false);
  const refused = "The policy was not reloaded, and the old one stays in force";
  warn(news.trouble ? `${refused}: ${news.trouble}` : "");
}

async function signIn(credentials, route = "login") {
  localStorage.token = (await api(route, credentials)).token;
  $("#sign-in").reset();
  adopt(localStorage.token);
  await poll();
}

/** All tabs of one browser share a login. */
function followOtherTabs() {
  const token = localStorage.token ?? null;
  if (token === login.token) return;
  if (!token) return signedOut("You were signed out in another tab.");
  adopt(token);
  poll();
}

function checkSilence() {
  const isLate = login.token && Date.now() - heardAt > SILENCE_MS;
  if (isLate && !document.body.classList.contains("stale")) doubt(SILENT);
}

$("#sign-in").onsubmit = guarded($("#sign-in .problem"), ({ target }) =>
  signIn(Object.fromEntries(new FormData(target))),
);
$("#at-issuer").onclick = guarded($("#sign-in .problem"), async () => {
  const { address, attempt } = await api("issuer", {});
  sessionStorage.away = JSON.stringify({ attempt, hash: location.hash });
  location.assign(address);
});
$("#sign-out").onclick = async () => {
  const ended = api("logout", {});
  drafts = { of: null, notes: new Map() };
  signedOut();
  await ended.catch((error) => {
    const text = "This browser forgot the login, but Sluicegate could not be told to end it.";
    if (error.status !== 401) $("#sign-in .problem").append(h("span", text));
  });
};
addEventListener("storage", followOtherTabs);
addEventListener("visibilitychange", poll);
// The second click of a double click would land on whatever the first has put there.
addEventListener(
  "click",
  (event) => {
    if (event.detail < 2 || !event.target.closest(".action, footer a")) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);
setInterval(checkSilence, 500);
addEventListener("hashchange", show);

const code = place().query.get("code");
const query = Object.fromEntries(new URLSearchParams(location.search));
if (query.state && sessionStorage.away) {
  const { attempt, hash } = JSON.parse(sessionStorage.away);
  sessionStorage.removeItem("away");
  history.replaceState(null, "", `/${hash}`);
  await signIn({ attempt, query }, "issuer/return").catch((error) => signedOut(error.message));
} else if (code) {
  history.replaceState(null, "", location.hash.split("?")[0]);
  await signIn({ secret: code }).catch((error) => signedOut(error.message));
} else if (localStorage.token) {
  followOtherTabs();
} else {
  signedOut();
}
for (;;) {
  await new Promise((resolve) => setTimeout(resolve, 1000));
  followOtherTabs();
  await poll();
}
