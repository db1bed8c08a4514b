// What every view is built from. All text enters the page through `h`, as text nodes.

const UNSEEN = /((?![ \n])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800])/u;

/** Text, with each character that could hide or reorder others replaced by its code. */
function reveal(text) {
  return text.split(UNSEEN).map((part, index) => {
    if (index % 2 === 0) return part;
    const code = part.codePointAt(0).toString(16).toUpperCase().padStart(4, "0");
    return h("span.invisible", { title: "An invisible character" }, `U+${code}`);
  });
}

/** `h("p.quiet", {properties}, ...children)`. Children that are false or null are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  if (children[0]?.constructor === Object) Object.assign(element, children.shift());
  for (const child of children.flat(3)) {
    if (child instanceof Node) element.append(child);
    else if (child) for (const part of reveal(String(child))) element.append(part);
  }
  return element;
}

/** GETs `path`, or POSTs `body` to it. */
export async function api(path, body) {
  const response = await fetch(`/console/${path}`, {
    method: body ? "POST" : "GET",
    headers: { authorization: `Bearer ${localStorage.token}`, "content-type": "application/json" },
    body: body && JSON.stringify(body),
  });
  const answer = await response.json();
  if (response.ok) return answer;
  const { message } = answer.error;
  const sentence = `${message[0].toUpperCase()}${message.slice(1)}.`;
  throw Object.assign(new Error(sentence), { status: response.status });
}

/** An event handler that shows its failure in `place`. */
export const guarded = (place, work) => async (event) => {
  event.preventDefault();
  place.replaceChildren();
  await work(event).catch((error) => place.append(h("span", error.message)));
};

const TONES = {
  good: "allow approved committed spent low user named known root own",
  warn: "ask pending medium unknown untrusted exposed seen send persist fetch alert",
  bad: "deny denied failed blocked high unvouched irreversible execute",
};

export function badge(word, label = word) {
  const tone = Object.keys(TONES).find((tone) => TONES[tone].split(" ").includes(word));
  return word && h(`span.badge.${tone ?? "plain"}`, label.replaceAll("_", " "));
}

export function time(stamp) {
  const date = new Date(stamp);
  const isToday = date.toDateString() === new Date().toDateString();
  const style = isToday ? { timeStyle: "medium" } : { dateStyle: "medium", timeStyle: "short" };
  const text = date.toLocaleString(undefined, style).replace(/\p{C}/gu, "").replace(/\s/g, " ");
  return h("time", { dateTime: stamp, title: stamp }, text);
}

export const link = (view, id, ...children) =>
  h("a", { href: `#${view}/${encodeURIComponent(id)}` }, children);

/** Sluicegate's own sentence, with what it quotes set as code. Not for text that holds a value. */
export const prose = (text) =>
  text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? h("code", part) : part));

export const problem = () => h("p.problem", { role: "alert" });

export const heading = (title, ...about) => h("div.heading", h("h1", title), h("p.quiet", about));

export const empty = (title, text) => h("div.card.empty", h("h2", title), h("p.quiet", text));

/** A passage, with the value marked in it. */
export function excerpt({ reading, vouches, field, before, value, after }) {
  const lead = vouches ? "From " : "Appears in ";
  const place = reading ? h("b", reading.source) : vouches ? "the request" : "the request's text";
  return h(
    `figure.excerpt.${vouches ? "good" : "warn"}`,
    h(
      "figcaption",
      lead,
      place,
      field && [" · ", h("code", field)],
      " ",
      !vouches && reading && badge("untrusted"),
    ),
    h("blockquote", before, h("mark", value), after),
  );
}
