// What the store holds, who sends to it, what was refused, and which binaries lack symbols.

import { report, selection, typeOf } from "../core/api.js";
import { connection } from "../core/connection.js";
import { h, show } from "../core/dom.js";
import { integer, plural, quantity, share } from "../core/format.js";
import { basename } from "../core/names.js";
import { FRAME_FILTERS, ID_FILTERS, cleared, current } from "../core/state.js";
import { NANOSECONDS, describeRange, moment } from "../core/time.js";
import { link, numberCell, simpleTable } from "../parts/controls.js";
import { typeName } from "../charts/history.js";
import { Loader } from "../parts/loader.js";
import { snippet } from "../parts/overlays.js";

/** @import { Parameters } from "../core/api.js" */
/** @import { Child } from "../core/dom.js" */
/** @import { MissingRow, Status } from "../core/reports.js" */
/** @import { Component } from "../core/state.js" */

const MOST_TARGETS = 100; // those that fail come first

/** @param {number} nanoseconds */
function when(nanoseconds) {
  return moment(nanoseconds / NANOSECONDS);
}

/**
 * @param {string} title
 * @param {string} none what it says if there are no rows
 * @param {Child[]} headings
 * @param {Child[][]} rows
 * @param {...Child} about
 */
function listCard(title, none, headings, rows, ...about) {
  const content = rows.length
    ? h("div", { class: "scrolls" }, simpleTable(headings, rows))
    : h("p", {}, none);
  return h(
    "section",
    { class: "card", "aria-label": title },
    h("header", {}, h("h2", {}, title), ...about),
    content,
  );
}

/** @param {...Child} content */
function prose(...content) {
  return h("td", { class: "prose" }, ...content);
}

/** @param {Status} status */
export function rejectionsCard({ rejections }) {
  const rows = rejections.map((each) => [
    when(each.time),
    each.peer,
    each.transport,
    prose(each.message, each.count > 1 && h("small", {}, ` (${each.count} times)`)),
  ]);
  return listCard(
    "Recent rejections",
    "Nothing has been refused.",
    ["Time", "Sender", "Over", "Reason"],
    rows,
  );
}

/** @param {Status} status */
function sendersCard({ senders }) {
  const count = (/** @type {number} */ value) => numberCell(integer(value));
  const rows = senders.map((each) => [
    each.peer,
    prose([each.host, each.service].filter(Boolean).join(" · ")),
    each.transport,
    when(each.last_seen),
    count(each.profiles),
    count(each.refused_requests),
  ]);
  const headings = [
    "Sender",
    "Host and service",
    "Over",
    "Last seen",
    numberCell("Profiles", "th"),
    numberCell("Refused requests", "th"),
  ];
  return listCard("Senders", "Nobody has sent profiles since the server started.", headings, rows);
}

/** @param {Status} status */
export function targetsCard({ scrape }) {
  if (!scrape) return undefined;
  const rows = scrape.rows
    .slice(0, MOST_TARGETS)
    .map((each) => [
      prose(each.url),
      each.service,
      each.last_success ? when(each.last_success) : "never",
      prose(
        each.failure
          ? h("span", { class: "refusal" }, each.failure)
          : each.up
            ? "up"
            : "not scraped yet",
      ),
    ]);
  const listed = rows.length < scrape.targets ? `; the first ${rows.length} are listed` : "";
  const about = h("small", {}, `${plural(scrape.targets, "target")}, ${scrape.down} down${listed}`);
  const headings = ["Target", "Service", "Last success", "Health"];
  const failure =
    scrape.discovery_failure && h("p", { class: "refusal" }, scrape.discovery_failure);
  return listCard("Scrape targets", "There are none at present.", headings, rows, about, failure);
}

/**
 * Only a selection's frames are looked at, so the card says which.
 * @param {string} type
 */
function scopeOfSymbols(type) {
  const state = current();
  const filters = [...ID_FILTERS, ...FRAME_FILTERS].filter((key) => state[key]);
  const words = [
    typeName(type),
    state.select || "all services",
    ...filters.map((key) => `${key} filter`),
    describeRange(state.from, state.to),
  ];
  const isNarrow = state.select || filters.length > 0 || state.from || state.to;
  return [
    h("small", {}, words.filter(Boolean).join(" · ")),
    isNarrow && link(cleared("view", "type", "unit"), { class: "action" }, "Look at everything"),
  ];
}

/**
 * @param {MissingRow[]} binaries
 * @param {string} type
 */
function symbolsCard(binaries, type) {
  const rows = binaries.map((each) => [
    prose(
      h("b", { title: each.binary }, basename(each.binary) || "(no name)"),
      h("br"),
      h("small", { title: each.build_id }, each.build_id.slice(0, 40) || "no build id"),
    ),
    numberCell(share(each.share, 1)),
    prose(h("p", {}, each.reason), each.command && snippet(each.command, "command")),
  ]);
  const headings = ["Binary", numberCell("Share of the selection", "th"), "To name its frames"];
  const none = "This selection has no frames without names.";
  return listCard("Binaries without symbols", none, headings, rows, ...scopeOfSymbols(type));
}

/** @param {Status} store */
function tiles(store) {
  const entries = [
    ["Profiles", integer(store.profiles)],
    ["Samples", integer(store.samples)],
    ["On disk", quantity(store.file_bytes + store.wal_bytes, "bytes")],
    ["Free on disk", quantity(store.disk_free_bytes, "bytes")],
    ["Newest sample", store.latest ? when(store.latest) : "none"],
    ...(store.history_earliest ? [["History since", when(store.history_earliest)]] : []),
    ...(store.unsummarized_samples
      ? [["Samples to summarize", integer(store.unsummarized_samples)]]
      : []),
  ];
  return h(
    "div",
    { class: "tiles" },
    ...entries.map(([name, value]) =>
      h("div", { class: "card" }, h("small", {}, name), h("b", {}, value)),
    ),
  );
}

/** @returns {Component} */
export function statusView() {
  const [server, symbols] = [h("div", { class: "view" }), h("div", { class: "view" })];
  const missing = new Loader(
    symbols,
    (/** @type {Parameters} */ parameters, signal) =>
      Promise.all([report("symbols/missing", parameters, signal), typeOf(parameters, signal)]),
    ([answer, type]) => show(symbols, symbolsCard(answer.rows, type)),
  );

  /** Shows the latest status. Cards that are the same stay, with what is selected in them. */
  function onStatus() {
    const { status } = connection;
    if (!status) return;
    const cards = [tiles, targetsCard, sendersCard, rejectionsCard].map(
      (card) => card(status) ?? h("div", { hidden: true }),
    );
    cards.forEach((card, at) => {
      const old = server.children[at];
      if (!old) server.append(card);
      else if (!old.isEqualNode(card)) old.replaceWith(card);
    });
  }

  return {
    element: h("div", { class: "view page status" }, server, symbols),
    onStatus,
    update(state) {
      onStatus();
      missing.load({ ...selection(state), limit: 50 });
    },
  };
}
