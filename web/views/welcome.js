// What an empty store shows: how to send it profiles, and why any were refused.

import { connection } from "../core/connection.js";
import { h, show } from "../core/dom.js";
import { snippet } from "../parts/overlays.js";
import { rejectionsCard } from "./status.js";

/** @import { Child } from "../core/dom.js" */
/** @import { Status } from "../core/reports.js" */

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

export function welcomeView() {
  const element = h("div", { class: "view page welcome" });
  const code = (/** @type {string} */ text) => h("code", {}, text);
  let shown = "";
  return {
    element,
    update() {
      const { status } = connection;
      if (!status) return;
      // Drawing it again would drop the text that the user is selecting.
      if (shown === (shown = JSON.stringify(status.rejections))) return;
      show(
        element,
        h(
          "header",
          {},
          h("h1", {}, "Waiting for the first profile"),
          h("p", {}, "This page shows it as soon as it arrives."),
        ),
        status.rejections.length > 0 && rejectionsCard(status),
        step(
          "Point an OpenTelemetry Collector here",
          snippet(collectorSettings(status), "settings"),
          h(
            "p",
            {},
            "Start the Collector with ",
            code("--feature-gates=service.profilesSupport"),
            ". If it runs on this host, give its receiver other ports than this server's.",
          ),
        ),
        step(
          "Or import a file",
          h("p", {}, "Drop OTLP, pprof or folded stacks anywhere on this page."),
        ),
        step(
          "Or look around first",
          h("p", {}, code("scripts/run --demo"), " serves an hour of generated profiles."),
        ),
      );
    },
  };
}
