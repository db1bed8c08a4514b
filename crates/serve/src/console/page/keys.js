// The inbox's shortcuts. No single key answers a call, since the page can open while somebody types elsewhere.

/** After another key, a letter is taken for typing for this long. */
const TYPING_MS = 1000;
const find = (selector) => document.querySelector(`.inbox ${selector}`);
const KEYS = new Map(
  Object.entries({
    j: () => find(".steps .forward:not([hidden])")?.click(),
    k: () => find(".steps .back:not([hidden])")?.click(),
    a: () => find(".approve")?.focus(),
    d: () => find(".note")?.focus(),
  }),
);
let typedAt = -TYPING_MS;
let wasApproveReached = false;

addEventListener("keydown", (event) => {
  const { key, target, timeStamp } = event;
  if (key === "Escape" && target.matches(".inbox .note")) return find("article").focus();
  if (key.length !== 1 || event.ctrlKey || event.metaKey || event.altKey) return;
  if (target.matches("input, select, textarea")) return;
  // A word that starts with "a" must not leave Approve under the next space.
  if (wasApproveReached && target.matches(".approve")) find("article").focus();
  wasApproveReached = false;
  if (!KEYS.has(key) || timeStamp - typedAt < TYPING_MS) {
    typedAt = timeStamp;
    return;
  }
  event.preventDefault();
  wasApproveReached = key === "a";
  KEYS.get(key)();
});
