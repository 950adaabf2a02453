// What an empty store shows: how to send it profiles, and why any were refused.

import { connection } from "../core/connection.js";
import { sectionsOf } from "../core/docs.js";
import { h, show } from "../core/dom.js";
import { FORMATS } from "../parts/importer.js";
import { Loader } from "../parts/loader.js";
import { snippet } from "../parts/overlays.js";
import { rejectionsCard, targetsCard } from "./status.js";

/** @import { Block } from "../core/docs.js" */
/** @import { Child } from "../core/dom.js" */
/** @import { Status } from "../core/reports.js" */
/** @import { Component } from "../core/state.js" */

/** @param {Status} status */
function collectorSettings({ server: { grpc, tls, send_needs_token } }) {
  // A server that listens on every address is reached by the name that the browser used.
  const endpoint = grpc.replace(/^(?:0\.0\.0\.0|\[::\]|)(?=:\d+$)/, location.hostname);
  return [
    "exporters:",
    "  otlp_grpc/profstore:",
    `    endpoint: "${endpoint}"`,
    "    compression: zstd",
    ...(tls ? [] : ["    tls:", "      insecure: true"]),
    ...(send_needs_token
      ? ["    headers:", "      authorization: Bearer ${env:PROFSTORE_SEND_TOKEN}"]
      : []),
    "",
    "service:",
    "  pipelines:",
    "    profiles:",
    "      receivers: [otlp]",
    "      exporters: [otlp_grpc/profstore]",
  ].join("\n");
}

/**
 * @param {string} title
 * @param {...Child} content
 */
function step(title, ...content) {
  return h("section", { class: "card" }, h("header", {}, h("h2", {}, title)), ...content);
}

/** @param {string} text with code between backticks */
function paragraph(text) {
  return h("p", {}, ...text.split("`").map((part, at) => (at % 2 ? h("code", {}, part) : part)));
}

/**
 * @param {string} title
 * @param {Child[]} content
 */
function recipe(title, content) {
  return h("details", { name: "recipe" }, h("summary", {}, title), ...content);
}

/** @param {Block} block of a recipe, which is written for a server at the default address */
function blockOf({ text, language }) {
  const here = new URL(".", document.baseURI).href.slice(0, -1);
  const addressed = text.replaceAll("http://localhost:4318", () => here);
  return language === undefined ? paragraph(addressed) : snippet(addressed, "command");
}

/** @returns {Component} */
export function welcomeView() {
  const [rejections, collector, recipes] = [
    h("div", { class: "view" }),
    h("div"),
    h("div", { class: "recipes" }),
  ];
  const tokens = paragraph(
    "Senders need the send token, which `profstore token` prints on this host.",
  );
  const element = h(
    "div",
    { class: "view page welcome" },
    h(
      "header",
      {},
      h("h1", {}, "Waiting for the first profile"),
      h("p", {}, "This page shows it as soon as it arrives."),
    ),
    rejections,
    step("Profile a program", tokens, recipes),
    step("Or drop a file on this page", paragraph(`It can be ${FORMATS}, compressed or not.`)),
    step(
      "Or point an OpenTelemetry Collector here",
      collector,
      paragraph(
        "Start the Collector with `--feature-gates=service.profilesSupport`. If it runs on this " +
          "host, give its receiver other ports than this server's.",
      ),
    ),
    step("Or look around first", paragraph("`scripts/run --demo` serves generated profiles.")),
  );
  const loader = new Loader(recipes, sectionsOf, (sections) => {
    if (!recipes.querySelector("details"))
      show(recipes, ...sections.map(({ title, blocks }) => recipe(title, blocks.map(blockOf))));
  });
  let shown = "";
  function update() {
    const { status } = connection;
    if (!status) return;
    loader.load("get-profiles-in");
    const settings = collectorSettings(status);
    // Drawing it again would drop the text that the user is selecting.
    if (shown === (shown = JSON.stringify([settings, status.rejections, status.scrape]))) return;
    tokens.hidden = !status.server.send_needs_token;
    rejections.hidden = !status.rejections.length && !status.scrape;
    show(rejections, targetsCard(status), status.rejections.length > 0 && rejectionsCard(status));
    show(collector, snippet(settings, "settings"));
  }
  return { element, update, onStatus: update };
}
