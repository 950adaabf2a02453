// Asks for a token whenever the server wants one.

import { ApiError, request, session, setToken } from "../core/api.js";
import { h } from "../core/dom.js";
import { messageOf, openDialog } from "./overlays.js";

/** @param {() => void} onSignIn */
function ask(onSignIn) {
  const field = h("input", {
    type: "password",
    autocomplete: "current-password",
    required: true,
    autofocus: true,
  });
  const remember = h("input", { type: "checkbox" });
  const refusal = h("p", { class: "refusal", role: "alert", hidden: true });
  const onsubmit = async (/** @type {Event} */ event) => {
    event.preventDefault();
    setToken(field.value.trim(), remember.checked);
    try {
      await request("status", {});
      dialog.close();
      onSignIn();
    } catch (error) {
      setToken("");
      // What is not even fit for a header fails before it is sent.
      const isUnknown = !(error instanceof ApiError) || error.status === 401;
      refusal.textContent = isUnknown ? "The server does not know this token." : messageOf(error);
      refusal.hidden = false;
    }
  };
  const dialog = openDialog(
    "Sign in",
    h(
      "form",
      { onsubmit },
      h(
        "p",
        {},
        "This server needs a token. On its host, ",
        h("code", {}, "profstore token"),
        " prints them.",
      ),
      h("label", {}, "Read or admin token", field),
      h("label", { class: "row" }, remember, "Remember it on this device"),
      refusal,
      h("button", { class: "primary" }, "Sign in"),
    ),
  );
  return dialog;
}

/** @param {() => void} onSignIn */
export function signInWhenAsked(onSignIn) {
  /** @type {HTMLDialogElement | undefined} */
  let dialog;
  session.addEventListener("unauthenticated", () => {
    if (!dialog?.open) dialog = ask(onSignIn);
  });
}
