// Puts the page together, and shows the view that the URL names.

import { ApiError, forgetAnswers, report, setToken, token } from "./core/api.js";
import { checkConnection, connection, watchConnection } from "./core/connection.js";
import { h, show } from "./core/dom.js";
import { keepFocus } from "./core/focus.js";
import { announce, cleared, current, go, href, onChange } from "./core/state.js";
import { applyTheme, toggleTheme } from "./core/theme.js";
import {
  HOUR,
  MINUTE,
  NANOSECONDS,
  advanceNow,
  isRelative,
  iso,
  moment,
  now,
} from "./core/time.js";
import { button, iconButton, link } from "./parts/controls.js";
import { importControl } from "./parts/importer.js";
import { listenForKeys, showKeys } from "./parts/keys.js";
import { cancelHidden, isAnyWaiting, retryFailed } from "./parts/loader.js";
import { lookupForm } from "./parts/lookup.js";
import { hideTooltip, messageOf } from "./parts/overlays.js";
import { signInWhenAsked } from "./parts/signin.js";
import { toolbar } from "./parts/toolbar.js";
import { compareView } from "./views/compare.js";
import { heatmapView } from "./views/heatmap.js";
import { profileView } from "./views/profile.js";
import { servicesView } from "./views/services.js";
import { sqlView } from "./views/sql.js";
import { statusView } from "./views/status.js";
import { welcomeView } from "./views/welcome.js";

/** @import { Status } from "./core/reports.js" */
/** @import { Component, State } from "./core/state.js" */

const FEW_SAMPLES = 1_000_000;

applyTheme();

/** A view is built when it is first shown, and then kept. */
const VIEWS = [
  { key: "", title: "Services", hasSelection: true, get: once(servicesView) },
  { key: "profile", title: "Profile", hasSelection: true, get: once(profileView) },
  { key: "compare", title: "Compare", hasSelection: true, get: once(compareView) },
  { key: "heatmap", title: "Heat map", hasSelection: true, get: once(heatmapView) },
  { key: "sql", title: "SQL", hasSelection: false, get: once(sqlView) },
  { key: "status", title: "Status", hasSelection: false, get: once(statusView) },
];

const nav = h("nav", { "aria-label": "Views" });
const outage = h("div", { class: "outage" });
const banner = h("div", { class: "banner" });
const main = h("main");
const pickers = toolbar(refresh, () => onView?.shown?.() ?? current());
const welcome = once(welcomeView);
const signOut = iconButton("leave", "Sign out", () => {
  setToken("");
  location.reload();
});

/** Whether the store has anything to show, once that is known. */
let hasData = /** @type {boolean | undefined} */ (undefined);
/** @type {Component | undefined} */
let onView;
let isRefreshing = false;
let hasServersClock = false;
let shownRange = "";
let shownBanners = "";

/** @param {() => Component} build */
function once(build) {
  /** @type {Component | undefined} */
  let built;
  return () => (built ??= build());
}

/** @param {State} state */
function viewOf(state) {
  return VIEWS.find(({ key }) => key === state.view) ?? VIEWS[0];
}

/**
 * Elements that stay are not touched, so they keep their focus and scroll position.
 * @param {HTMLElement[]} elements
 */
function place(elements) {
  for (const child of [...main.children])
    if (!elements.some((each) => each === child)) child.remove();
  elements.forEach(
    (element, at) => main.children[at] === element || main.insertBefore(element, main.children[at]),
  );
  cancelHidden();
}

/** @param {State} state */
function render(state) {
  const view = viewOf(state);
  const ofOneView = { window: "", base_window: "", base_select: "", base_from: "", base_to: "" };
  const tab = (/** @type {typeof view} */ { key, title }) =>
    link(
      key === view.key ? {} : { view: key, ...ofOneView },
      { "aria-current": key === view.key && "page" },
      title,
    );
  show(nav, ...VIEWS.map(tab));
  document.title = [view.hasSelection && (state.file || state.select), view.title, "profstore"]
    .filter(Boolean)
    .join(" · ");
  signOut.hidden = !token();
  hideTooltip();
  if (hasData === undefined) return;
  if (shownRange !== (shownRange = [state.view, state.from, state.to].join())) advanceNow();

  onView = view.hasSelection && !hasData ? welcome() : view.get();
  const hasPickers = view.hasSelection && hasData;
  place([...(hasPickers ? pickers.elements : []), onView.element]);
  onView.update(state);
  if (hasPickers) pickers.update(state);
}

/**
 * A first visit shows all of a small store, and of a large one the last hour that it has.
 * @param {Status} store
 * @returns {Promise<Partial<State>>}
 */
async function firstRange({ samples, earliest, latest, history_earliest }) {
  let last = Math.ceil(Number(latest) / NANOSECONDS);
  const isBrief = last - Number(earliest) / NANOSECONDS <= HOUR;
  if (!latest || (!history_earliest && (samples <= FEW_SAMPLES || isBrief))) return {};
  if (last > now() + HOUR) {
    // Some sender's clock is wrong.
    const past = await report("types", { to: iso(now() + HOUR) }).catch(() => undefined);
    last = past && !past.empty ? Math.ceil(Number(past.to) / NANOSECONDS) : now();
  }
  return last > now() - 10 * MINUTE ? { from: "-1h" } : { from: iso(last - HOUR), to: iso(last) };
}

/** Whether the URL leaves the selection and its range open. */
function isBare() {
  return href({}) === href(cleared("view"));
}

/** Drawing them again would drop the focus, and the text that the user is selecting. */
function showBanners() {
  const { status, failure } = connection;
  const lines = [status?.banner ?? "", ...(status?.warnings ?? [])].filter(Boolean);
  if (shownBanners === (shownBanners = JSON.stringify([lines, String(failure)]))) return;
  show(banner, ...lines.map((text) => h("p", {}, text)));
  const needsToken = failure instanceof ApiError && failure.status === 401;
  const since = status ? ` It last answered on ${moment(status.now / NANOSECONDS)}.` : "";
  const reason = needsToken
    ? "This server needs a token."
    : `${messageOf(failure)}.${since} The page keeps trying.`;
  const retry = button(needsToken ? "Sign in" : "Try again", checkConnection, { class: "small" });
  show(outage, Boolean(failure) && h("p", { role: "alert" }, reason, retry));
  document.body.classList.toggle("offline", Boolean(failure));
}

async function onNews() {
  const { status, failure } = connection;
  showBanners();
  if (!status || failure) return;
  const isFilled = status.profiles > 0 || Boolean(status.history_earliest);
  if (!hasServersClock) advanceNow(Math.ceil(status.now / NANOSECONDS));
  hasServersClock = true;
  if (!isRefreshing && hasData === isFilled) {
    retryFailed(false);
    onView?.onStatus?.();
    return;
  }
  isRefreshing = false;
  advanceNow(Math.ceil(status.now / NANOSECONDS));
  const range = isFilled && !hasData && isBare() && (await firstRange(status));
  hasData = isFilled;
  forgetAnswers();
  if (range && isBare()) go(range, { replace: true });
  else announce();
}

/** Moves "now" to the server's present, and loads everything again. */
function refresh() {
  isRefreshing = true;
  return checkConnection();
}

const logo = h("img", { src: "assets/logo.svg", alt: "", width: 20, height: 20 });
const onclick = (/** @type {Event} */ event) => {
  event.preventDefault();
  go(cleared("from", "to"));
};
document.body.prepend(
  h(
    "header",
    { class: "masthead" },
    h("a", { class: "brand", href: ".", onclick }, logo, "profstore"),
    nav,
    lookupForm(),
    ...importControl(refresh),
    iconButton("theme", "Switch between light and dark", toggleTheme),
    iconButton("help", "Keyboard shortcuts", showKeys),
    signOut,
  ),
  outage,
  banner,
  main,
);
onChange(render);
keepFocus();
listenForKeys();
signInWhenAsked(refresh);
watchConnection(onNews, () => !hasData || Boolean(onView?.onStatus) || isAnyWaiting());
// A link to a fixed range needs nothing of the status, so its answers need not wait for that.
const { from, to } = current();
if (viewOf(current()).hasSelection && !isBare() && ![from, to].some(isRelative)) hasData = true;
render(current());
checkConnection();
