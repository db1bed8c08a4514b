// Saying how a call ended whose outcome is unknown.

import { api, guarded, h, problem } from "./parts.js";

/** It takes a choice and then a press, since it cannot be taken back. */
export function settle(call, refresh) {
  if (!call.can_be_settled) return null;
  const failure = problem();
  const button = h("button", "Settle");
  const choice = h(
    "select",
    { required: true, ariaLabel: "What you found" },
    h("option", { value: "" }, "What did you find?"),
    h("option", { value: "yes" }, "It took effect"),
    h("option", { value: "no" }, "It did not take effect"),
  );
  const onsubmit = guarded(failure, async () => {
    button.disabled = true;
    try {
      const id = encodeURIComponent(call.decision_id);
      await api(`calls/${id}/outcome`, { took_effect: choice.value === "yes" });
      await refresh();
    } finally {
      button.disabled = false;
    }
  });
  return h(
    "form.settle",
    { onsubmit },
    h("p", "Nobody knows whether this took effect. Check with the service first: this is final."),
    choice,
    button,
    failure,
  );
}
