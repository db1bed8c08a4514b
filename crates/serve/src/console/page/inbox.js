// The calls that wait, beside the card of one of them.

import { card } from "./card.js";
import { action, badge, empty, h, link, problem, send, time } from "./parts.js";

/** How many of a session's cards are read again each second. */
const UPDATED_AT_ONCE = 30;

const order = (one, other) =>
  Date.parse(one.created_at) - Date.parse(other.created_at) || one.id.localeCompare(other.id);

function point(anchor, call) {
  anchor.hidden = !call;
  if (call) anchor.href = `#inbox/${call.id}`;
}

export async function inbox(page) {
  const list = h("ul.queue", { ariaLabel: "Waiting calls" });
  const nothing = empty("Nothing is waiting", "A call that needs you appears here at once.");
  const pane = h("article", { tabIndex: -1 }, nothing);
  const next = h("a.next", "Next waiting call →");
  const back = h("a.back", { ariaKeyShortcuts: "k" }, "← Previous");
  const forward = h("a.forward", { ariaKeyShortcuts: "j" }, "Next →");
  const companions = h("a.next");
  const keys = h("span.keys.quiet", "j next · k previous · a, Enter approve · d, Enter deny");
  let id = page.id;
  let open;
  let listed;
  page.follow = async (unordered) => {
    const waiting = unordered.toSorted(order);
    id ??= waiting[0]?.id;
    if (listed !== JSON.stringify(waiting)) {
      listed = JSON.stringify(waiting);
      const focused = list.querySelector(":focus")?.hash;
      list.replaceChildren(...waiting.map((call) => row(call, call.id === id)));
      [...list.querySelectorAll("a")].find((row) => row.hash === focused)?.focus();
    }
    if (!id) return;
    if (open) await open.update();
    else {
      open = await card(page, id, next);
      pane.replaceChildren(h("div.steps", back, forward, companions, keys), open.node);
    }
    // The order goes on from this call, whether or not it still waits, and round to the start.
    const here = { id, created_at: open.call.created_at };
    const others = waiting.filter((call) => call.id !== id);
    const after = others.find((call) => order(call, here) > 0) ?? others[0];
    point(next, after);
    point(forward, after);
    point(
      back,
      others.findLast((call) => order(call, here) < 0),
    );
    const { session_id } = open.call;
    const count = waiting.filter((call) => call.session_id === session_id).length;
    Object.assign(companions, {
      href: `#together/${session_id}`,
      hidden: count < 2,
      text: `${count} calls of this session wait. Review them together →`,
    });
  };
  page.shown = () => {
    const current = list.querySelector("[aria-current]");
    list.scrollTop = (current?.offsetTop ?? 0) - list.clientHeight / 2;
  };
  await page.follow(page.waiting);
  return h(`div.inbox.${page.id ? "chosen" : "listing"}`, h("h1.unseen", "Inbox"), list, pane);
}

/** One session's waiting calls in full. A call that arrives later is not added, so no answer covers an unseen one. */
export async function together(page) {
  const calls = page.waiting.filter((call) => call.session_id === page.id);
  if (!calls.length) return empty("Nothing of this session was waiting", "");
  const cards = await Promise.all(calls.map(({ id }) => card(page, id, null)));
  const [all, failure] = [h("div"), problem()];
  let offered;
  function offer() {
    const open = cards.filter((it) => it.state === "pending").map((it) => it.call.decision_id);
    if (offered === open.join()) return;
    offered = open.join();
    failure.querySelector(".unsure")?.remove();
    all.replaceChildren(open.length > 1 ? answerAll(page, open, failure) : "");
  }
  let turn = 0;
  page.follow = async (waiting) => {
    // Up to 200 cards can be open. Each that has just been answered is read at once, and the others in turn.
    const isWaiting = (it) => waiting.some((call) => call.id === it.call.decision_id);
    const isDue = (it, at) =>
      (it.state === "pending" && !isWaiting(it)) || Math.floor(at / UPDATED_AT_ONCE) === turn;
    turn = (turn + 1) % Math.ceil(cards.length / UPDATED_AT_ONCE);
    await Promise.all(cards.filter(isDue).map((it) => it.update()));
    offer();
  };
  offer();
  const nodes = cards.map((it) => it.node);
  return h(
    "div",
    h("h1", "Calls that wait together"),
    h("article.together", { tabIndex: -1 }, nodes, all, failure),
  );
}

function answerAll(page, [first, ...others], failure) {
  const button = (selector, verb, label) =>
    action(selector, { onclick: () => send(page, failure, first, { verb, with: others }) }, label);
  const count = others.length + 1;
  return h(
    "div.card.approval",
    h(
      "footer",
      button("button.danger", "deny", `Deny all ${count}`),
      button("button.primary", "approve", `Approve all ${count} once`),
    ),
  );
}

function row(call, isShown) {
  const target = ({ kind, value, origin }) =>
    h(
      "span.resource",
      h("span.quiet", kind),
      " ",
      h(origin === "unvouched" ? "b.foreign" : "b", value),
    );
  const anchor = link(
    "inbox",
    call.id,
    h("span.line", h("b", call.action), badge(call.risk)),
    call.targets.map(target),
    call.more_targets > 0 && h("span.quiet", `and ${call.more_targets} more`),
    h("span.line.quiet", h("span", `${call.user} · ${call.tenant}`), time(call.created_at)),
  );
  anchor.ariaCurrent = isShown ? "true" : null;
  return h("li", anchor);
}
