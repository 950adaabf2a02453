// Asks for a token whenever the server wants one.

import { ApiError, request, session, setToken } from "../core/api.js";
import { checkConnection, connection } from "../core/connection.js";
import { h } from "../core/dom.js";
import { messageOf, openDialog } from "./overlays.js";

/**
 * Why a token will not do, or empty if it will.
 * @param {string} candidate
 * @param {string} right
 */
async function objectionTo(candidate, right) {
  try {
    const { server } = await (await request("status", {}, { token: candidate })).json();
    return server.rights.includes(right) ? "" : "That token can only read.";
  } catch (error) {
    // What is not even fit for a header fails before it is sent.
    if (!(error instanceof ApiError) || error.status === 401)
      return "The server does not know this token.";
    return error.status === 403 ? "That token can only send profiles." : messageOf(error);
  }
}

/**
 * @param {() => void} onSignIn
 * @param {string} right that the token must have
 * @param {string} [deed] what needs it, if that is more than to look
 */
function askForToken(onSignIn, right, deed) {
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
    const candidate = field.value.trim();
    refusal.textContent = await objectionTo(candidate, right);
    refusal.hidden = !refusal.textContent;
    if (!refusal.hidden) return;
    setToken(candidate, remember.checked);
    dialog.close();
    onSignIn();
  };
  const dialog = openDialog(
    "Sign in",
    h(
      "form",
      { onsubmit },
      h(
        "p",
        {},
        deed ? `${deed} needs the admin token.` : "This server needs a token.",
        " On the server's host, ",
        h("code", {}, "profstore token"),
        " prints them.",
      ),
      h("label", {}, deed ? "Admin token" : "Read or admin token", field),
      h("label", { class: "row" }, remember, "Remember it on this device"),
      refusal,
      h("button", { class: "primary" }, "Sign in"),
    ),
  );
  return dialog;
}

/**
 * Does something that the read token may not, after asking for the admin token if need be. The send
 * token would do for some of it, but cannot look at the page.
 * @param {"send" | "admin"} right
 * @param {string} deed
 * @param {() => unknown} act
 */
export function withRight(right, deed, act) {
  if (connection.status?.server.rights.includes(right) ?? true) act();
  else askForToken(() => checkConnection().then(act), right, deed);
}

/** @param {() => void} onSignIn */
export function signInWhenAsked(onSignIn) {
  session.addEventListener("unauthenticated", () => {
    if (!document.querySelector("dialog[open] [type=password]")) askForToken(onSignIn, "read");
  });
}
