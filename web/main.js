// Puts the page together, and shows the view that the URL names.

import { forgetAnswers, report, setToken, token } from "./core/api.js";
import { h, show } from "./core/dom.js";
import { announce, cleared, current, go, onChange } from "./core/state.js";
import { applyTheme, toggleTheme } from "./core/theme.js";
import { HOUR, MINUTE, NANOSECONDS, advanceNow, iso, now } from "./core/time.js";
import { button, iconButton, link } from "./parts/controls.js";
import { importControl } from "./parts/importer.js";
import { listenForKeys, showKeys } from "./parts/keys.js";
import { cancelHidden } from "./parts/loader.js";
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
/** @import { State } from "./core/state.js" */

const POLL_WHILE_EMPTY = 2000; // milliseconds
const FEW_SAMPLES = 1_000_000;

applyTheme();

const VIEWS = [
  { key: "", title: "Services", hasSelection: true, ...servicesView() },
  { key: "profile", title: "Profile", hasSelection: true, ...profileView() },
  { key: "compare", title: "Compare", hasSelection: true, ...compareView() },
  { key: "heatmap", title: "Heat map", hasSelection: true, ...heatmapView() },
  { key: "sql", title: "SQL", hasSelection: false, ...sqlView() },
  { key: "status", title: "Status", hasSelection: false, ...statusView() },
];

const nav = h("nav", { "aria-label": "Views" });
const banner = h("div", { class: "banner" });
const main = h("main");
const pickers = toolbar(refresh);
const welcome = welcomeView();
const signOut = iconButton("leave", "Sign out", () => {
  setToken("");
  location.reload();
});

/** @type {Status | undefined} */
let status;
let poll = 0;
let shownRange = "";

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
  const view = VIEWS.find(({ key }) => key === state.view) ?? VIEWS[0];
  const hadFocus = nav.matches(":focus-within");
  const tab = (/** @type {typeof view} */ { key, title }) =>
    link(
      key === view.key
        ? {}
        : { view: key, window: "", base_window: "", base_select: "", base_from: "", base_to: "" },
      { "aria-current": key === view.key && "page" },
      title,
    );
  show(nav, ...VIEWS.map(tab));
  if (hadFocus) /** @type {HTMLElement} */ (nav.children[VIEWS.indexOf(view)]).focus();
  document.title = [view.hasSelection && state.select, view.title, "profstore"]
    .filter(Boolean)
    .join(" · ");
  signOut.hidden = !token();
  hideTooltip();
  if (!status) return;
  if (shownRange !== (shownRange = [state.view, state.from, state.to].join())) advanceNow();

  if (view.hasSelection && !status.profiles) {
    place([welcome.element]);
    welcome.show(status);
    return;
  }
  place([...(view.hasSelection ? pickers.elements : []), view.element]);
  view.update(state);
  if (view.hasSelection) pickers.update(state);
}

/**
 * A first visit shows all of a small store, and of a large one the last hour that it has.
 * @param {Status} store
 * @returns {Partial<State>}
 */
function firstRange({ samples, earliest, latest }) {
  const [first, last] = [earliest, latest].map((time) => Math.ceil(Number(time) / NANOSECONDS));
  if (samples <= FEW_SAMPLES || last - first <= HOUR) return {};
  return last > now() - 10 * MINUTE ? { from: "-1h" } : { from: iso(last - HOUR), to: iso(last) };
}

/** Moves "now" to the server's present, and loads everything again. */
async function refresh() {
  clearTimeout(poll);
  try {
    const wasEmpty = !status?.profiles;
    status = await report("status", {});
    advanceNow(Math.ceil(status.now / NANOSECONDS));
    forgetAnswers();
    show(
      banner,
      ...[status.banner ?? "", ...status.warnings].filter(Boolean).map((text) => h("p", {}, text)),
    );
    if (wasEmpty && !location.search) go(firstRange(status), { replace: true });
    else announce();
    if (!status.profiles) poll = setTimeout(refreshWelcome, POLL_WHILE_EMPTY);
  } catch (error) {
    status = undefined;
    announce();
    place([
      h(
        "div",
        { class: "nothing", role: "alert" },
        h("h2", {}, messageOf(error)),
        button("Try again", refresh),
      ),
    ]);
  }
}

function refreshWelcome() {
  if (welcome.element.isConnected && !document.hidden) refresh();
  else poll = setTimeout(refreshWelcome, POLL_WHILE_EMPTY);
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
  banner,
  main,
);
onChange(render);
listenForKeys();
signInWhenAsked(refresh);
render(current());
refresh();
