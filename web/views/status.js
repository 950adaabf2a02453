// What the store holds, who sends to it, what was refused, and which binaries lack symbols.

import { report, selection } from "../core/api.js";
import { h, show } from "../core/dom.js";
import { quantity, share } from "../core/format.js";
import { basename } from "../core/names.js";
import { NANOSECONDS, moment, now } from "../core/time.js";
import { numberCell, simpleTable } from "../parts/controls.js";
import { Loader } from "../parts/loader.js";
import { snippet } from "../parts/overlays.js";

/** @import { Parameters } from "../core/api.js" */
/** @import { Child } from "../core/dom.js" */
/** @import { MissingRow, Status } from "../core/reports.js" */
/** @import { Component } from "../core/state.js" */

/** @param {number} nanoseconds */
function when(nanoseconds) {
  return moment(nanoseconds / NANOSECONDS);
}

/**
 * @param {string} title
 * @param {string} none what it says if there are no rows
 * @param {Child[]} headings
 * @param {Child[][]} rows
 */
function listCard(title, none, headings, rows) {
  const content = rows.length
    ? h("div", { class: "scrolls" }, simpleTable(headings, rows))
    : h("p", {}, none);
  return h(
    "section",
    { class: "card", "aria-label": title },
    h("header", {}, h("h2", {}, title)),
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
  const count = (/** @type {number} */ value) => numberCell(value.toLocaleString("en"));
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

/** @param {MissingRow[]} binaries */
function symbolsCard(binaries) {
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
  return listCard("Binaries without symbols", "Every frame has a name.", headings, rows);
}

/** @param {Status} store */
function tiles(store) {
  const entries = [
    ["Profiles", store.profiles.toLocaleString("en")],
    ["Samples", store.samples.toLocaleString("en")],
    ["On disk", quantity(store.file_bytes + store.wal_bytes, "bytes")],
    ["Free on disk", quantity(store.disk_free_bytes, "bytes")],
    ["Newest sample", store.latest ? when(store.latest) : "none"],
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
  const status = new Loader(
    server,
    (_time, signal) => report("status", {}, signal),
    (answer) => show(server, tiles(answer), sendersCard(answer), rejectionsCard(answer)),
  );
  const missing = new Loader(
    symbols,
    (/** @type {Parameters} */ parameters, signal) => report("symbols/missing", parameters, signal),
    (answer) => show(symbols, symbolsCard(answer.rows)),
  );
  return {
    element: h("div", { class: "view page" }, server, symbols),
    update(state) {
      status.load(now());
      missing.load({ ...selection(state), limit: 50 });
    },
  };
}
