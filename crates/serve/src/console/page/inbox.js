// The calls that wait, and one of them in full.

import { api, badge, empty, excerpt, guarded, h, link, problem, prose, time } from "./parts.js";

/** The page can appear under a click that was meant for something else. */
const ARMING_MS = 600;
const ENDINGS = {
  approved: "Approved. The call runs once: now if it still waits, or when the agent repeats it.",
  spent: "Approved, and the call was sent.",
  denied: "Denied. The call will not run.",
  revoked: "Revoked. If the agent makes the call again, it asks again.",
  expired: "Expired without running.",
  superseded: "The call, its tool or the policy changed, so it was decided anew.",
  delegated: "The agent asked this in a prompt of its own.",
};

export async function inbox(page) {
  const list = h("ul.queue", { ariaLabel: "Waiting calls" });
  const pane = h("article", { tabIndex: -1 });
  const next = h("a.next");
  const companions = h("a.next");
  let id = page.id;
  let state;
  async function load() {
    const detail = await api(`approvals/${id}`);
    state = detail.approval.state;
    const hadFocus = pane.contains(document.activeElement);
    pane.replaceChildren(companions, approval(detail, load, next));
    if (hadFocus) pane.focus({ preventScroll: true });
  }
  page.follow = async (waiting) => {
    id ??= waiting[0]?.id;
    const focused = list.querySelector(":focus")?.hash;
    list.replaceChildren(...waiting.map((call) => row(call, call.id === id)));
    [...list.querySelectorAll("a")].find((row) => row.hash === focused)?.focus();
    const other = waiting.find((call) => call.id !== id);
    Object.assign(next, {
      href: `#inbox/${other?.id}`,
      hidden: !other,
      text: "Next waiting call →",
    });
    const session = waiting.find((call) => call.id === id)?.session_id;
    const count = waiting.filter((call) => call.session_id === session).length;
    Object.assign(companions, {
      href: `#together/${session}`,
      hidden: count < 2,
      text: `${count} calls of this session wait. Review them together →`,
    });
    if (!id)
      pane.replaceChildren(
        empty("Nothing is waiting", "A call that needs you appears here at once."),
      );
    else if (!state || (state === "pending" && !waiting.some((call) => call.id === id)))
      await load();
  };
  await page.follow(page.waiting);
  return h(`div.inbox.${page.id ? "chosen" : "listing"}`, h("h1.unseen", "Inbox"), list, pane);
}

/** One session's waiting calls in full. A call that arrives later is not added, so no answer covers an unseen one. */
export async function together(page) {
  const ids = page.waiting.filter((call) => call.session_id === page.id).map((call) => call.id);
  if (!ids.length) return empty("Nothing of this session is waiting", "");
  const pane = h("article.together", { tabIndex: -1 });
  let open;
  async function load() {
    const details = await Promise.all(ids.map((id) => api(`approvals/${id}`)));
    open = ids.filter((_, at) => details[at].approval.state === "pending");
    const cards = details.map((detail) => approval(detail, load, null));
    pane.replaceChildren(...cards, open.length > 1 ? answerAll(open, load) : "");
  }
  page.follow = async (waiting) => {
    if (open.some((id) => !waiting.some((call) => call.id === id))) await load();
  };
  await load();
  return h("div", h("h1", "Calls that wait together"), pane);
}

function answerAll([first, ...others], reload) {
  const failure = problem();
  const send = (verb) =>
    guarded(failure, () => api(`approvals/${first}`, { verb, with: others }).then(reload));
  const count = others.length + 1;
  const approve = h(
    "button.primary",
    { disabled: true, onclick: send("approve") },
    `Approve all ${count} once`,
  );
  setTimeout(() => approve.removeAttribute("disabled"), ARMING_MS);
  const deny = h("button.danger", { onclick: send("deny") }, `Deny all ${count}`);
  return h("div.card.approval", h("footer", deny, approve, failure));
}

function row(call, isShown) {
  const anchor = link(
    "inbox",
    call.id,
    h("span.line", h("b", call.action), badge(call.risk)),
    h("span.resource", call.resource),
    h("span.line.quiet", h("span", `${call.user} · ${call.tenant}`), time(call.created_at)),
  );
  anchor.ariaCurrent = isShown ? "true" : null;
  return h("li", anchor);
}

function approval(detail, reload, next) {
  const { approval: call, targets, reasons } = detail;
  const section = (title, ...content) => h("section", h("h3", title), content);
  const source = ({ name, label }) =>
    h("li", name, " ", badge(label.trust), " ", badge(label.secrecy));
  return h(
    "div.card.approval",
    h(
      "header",
      h("div.line", h("h2", call.action), badge(call.risk, `${call.risk} risk`)),
      h(
        "p.quiet",
        `${call.agent} for ${call.subject} · ${call.tenant} · `,
        time(call.created_at),
        " · ",
        link("sessions", call.session_id, "Timeline"),
        " · ",
        link("decisions", call.decision_id, call.decision_id),
      ),
      call.supersedes &&
        h(
          "p.replaces",
          "This replaces ",
          link("decisions", call.supersedes.decision_id, call.supersedes.decision_id),
          `: ${detail.changed}.`,
        ),
    ),
    h(
      "div.columns",
      h(
        "div",
        section("Why it stopped", h("ul.reasons", reasons.map(reason))),
        detail.arguments &&
          section(
            "Arguments",
            h("dl.arguments", detail.arguments.map(argument)),
            !detail.arguments.length && "None.",
          ),
        section(
          "Effect",
          h(
            "p",
            call.effects?.map((effect) => [badge(effect), " "]),
          ),
          call.resource_version &&
            h("p", h("b", "Acts on: "), call.resource, " at version ", call.resource_version, "."),
          h("p", h("b", "Undo: "), prose(detail.undo), "."),
        ),
        detail.alerts.length > 0 &&
          section(
            "Alerts",
            detail.alerts.map((alert) => h("p", alert)),
          ),
        call.handles.length > 0 && section("Hidden from the model", call.handles.map(handle)),
        call.sources.length > 0 &&
          section("The model has seen", h("ul.sources", call.sources.map(source))),
      ),
      targets.length > 0 &&
        h("div", section("Where the targets came from", h("ul.targets", targets.map(target)))),
    ),
    call.state === "pending" ? answers(detail, reload) : ending(call, reload, next),
  );
}

const reason = ({ code, sentence, evidence }) =>
  h(
    "li",
    h(
      "details",
      h("summary", sentence, " ", h("code.quiet", code)),
      evidence.map((line) => h("p.quiet", line)),
    ),
  );

const argument = ({ name, text, is_string }) => [
  h("dt", name),
  h(is_string ? "dd.string" : "dd", text),
];

const handle = ({ argument, source, endorsed_by }) =>
  h(
    "p",
    h("code", argument),
    " is from ",
    source,
    endorsed_by && `, endorsed by ${endorsed_by}`,
    ".",
  );

const target = ({ kind, value, origin, explained, excerpts }) =>
  h(
    "li",
    h("div.line", h("span", h("span.quiet", kind), " ", h("code.value", value)), badge(origin)),
    h("p.quiet", explained[0].toUpperCase(), explained.slice(1), "."),
    excerpts?.map(excerpt),
  );

function answers({ approval: call, grant, is_outdated }, reload) {
  const failure = problem();
  const send = (body) =>
    guarded(failure, () => api(`approvals/${call.decision_id}`, body()).then(reload));
  const until = (hours) => ({ until: new Date(Date.now() + hours * 3600e3).toISOString() });
  const spans = {
    "Just this once": () => null,
    "This session": () => "session",
    "For a day": () => until(24),
    "For a week": () => until(24 * 7),
    "Until revoked": () => "always",
    ...(grant?.site && { "This site and its forms, for this request": () => "site_for_request" }),
    ...(grant?.site && grant.only_fetches && { "This whole site, until revoked": () => "site" }),
  };
  const covers = {
    site: `Any tool may fetch any page of ${grant?.site} without asking.`,
    site_for_request: `Until the next request, any tool may fetch from ${grant?.site} and send to it without asking.`,
  };
  const covered = h("span");
  const scope = h(
    "p.quiet",
    { hidden: true },
    covered,
    grant?.asks_again.length > 0 && ` ${grant.asks_again.join(" and ")} will still ask every time.`,
  );
  const approve = h("button.primary", { disabled: true }, "Approve once");
  const span = h(
    "select",
    { ariaLabel: "Allow for", hidden: !grant },
    Object.keys(spans).map((name) => h("option", name)),
  );
  span.onchange = () => {
    scope.hidden = span.selectedIndex === 0;
    covered.textContent =
      covers[spans[span.value]()] ?? "Later calls to this tool and target will not ask.";
    approve.textContent = scope.hidden ? "Approve once" : "Approve and grant";
  };
  setTimeout(() => approve.removeAttribute("disabled"), ARMING_MS);
  const note = h("input", {
    ariaLabel: "Note",
    placeholder: "Note for the model",
    maxLength: 500,
  });
  const { roles, other_than_requester } = call.approvers;
  return h(
    "footer",
    h(
      "form.deny",
      { onsubmit: send(() => ({ verb: "deny", note: note.value || null })) },
      note,
      h("button.danger", "Deny"),
    ),
    h(
      "form",
      { onsubmit: send(() => ({ verb: "approve", remember: spans[span.value]() })) },
      span,
      approve,
    ),
    scope,
    h(
      "p.quiet",
      roles.length > 0 && `Needs an approver with the role ${roles.join(" or ")}. `,
      other_than_requester && `Needs somebody other than ${call.subject}. `,
      call.expires_at && ["Expires at ", time(call.expires_at), "."],
    ),
    is_outdated &&
      h("p.quiet", "The policy has changed since, so a repeat of this call is decided anew."),
    failure,
  );
}

function ending(call, reload, next) {
  const failure = problem();
  const revoke = () => api(`approvals/${call.decision_id}`, { verb: "revoke" }).then(reload);
  return h(
    "footer.ended",
    h(
      "p",
      { role: "status" },
      badge(call.state, call.state),
      " ",
      ENDINGS[call.state],
      call.decided_by && h("span.quiet", ` Answered by ${call.decided_by}.`),
    ),
    ["approved", "denied"].includes(call.state) &&
      h("button", { onclick: guarded(failure, revoke) }, "Take back"),
    next,
    failure,
  );
}
