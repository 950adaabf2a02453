// Light and dark, and the colours that the style sheets cannot give: those drawn on a canvas.

import { announce } from "./state.js";

const system = matchMedia("(prefers-color-scheme: dark)");

export function isDark() {
  return document.documentElement.dataset.theme === "dark";
}

export function applyTheme() {
  const chosen = localStorage.getItem("profstore.theme");
  document.documentElement.dataset.theme = chosen ?? (system.matches ? "dark" : "light");
}

/** Returning to the system's theme follows the system again. */
export function toggleTheme() {
  if (isDark() !== system.matches) localStorage.removeItem("profstore.theme");
  else localStorage.setItem("profstore.theme", isDark() ? "light" : "dark");
  applyTheme();
  announce();
}

system.addEventListener("change", () => {
  applyTheme();
  announce();
});

/** @param {string} name a custom property of the style sheets */
export function themed(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(name);
}

/**
 * Frames differ in hue and hardly in lightness, so that one text colour reads on all.
 * @param {number} hue
 * @param {number} strength from 0, grey, to 1
 * @param {number} [shade] from -1 to 1, which tells neighbours of one hue apart
 */
export function frameColour(hue, strength, shade = 0) {
  const lightness =
    (isDark() ? 0.62 + 0.11 * Math.min(strength, 1) : 0.915 - 0.075 * strength) + 0.018 * shade;
  const chroma = strength ? 0.09 * strength : 0.01;
  return `oklch(${lightness.toFixed(3)} ${chroma.toFixed(3)} ${strength ? hue : 260})`;
}

/** @param {string} text */
export function hashOf(text) {
  let hash = 0x811c9dc5;
  for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x01000193);
  return (hash ^ (hash >>> 15)) >>> 0;
}

const PACKAGE_HUES = [20, 42, 62, 82, 104, 135, 160, 185, 210, 238, 265, 295, 325, 355];

/** @param {string} name */
export function packageHue(name) {
  return PACKAGE_HUES[hashOf(name) % PACKAGE_HUES.length];
}

const TYPE_HUES = new Map(
  Object.entries({
    kernel: 70,
    native: 22,
    jvm: 145,
    go: 215,
    cpython: 260,
    v8js: 100,
    dotnet: 300,
    ruby: 350,
    rust: 48,
    php: 280,
  }),
);

/** @param {string} type a value of profile.frame.type */
export function frameTypeHue(type) {
  return TYPE_HUES.get(type) ?? packageHue(type);
}

/**
 * Red for growth and blue for shrinkage, which the colour-blind can tell apart too.
 * @param {number} change from -1, gone, to 1, new
 */
export function changeColour(change) {
  return frameColour(change > 0 ? 25 : 250, 1.5 * Math.abs(change) ** 0.75);
}

/** How many series have colours of their own. */
export const SERIES = 8;

/** @param {number} index negative for the rest */
export function seriesColour(index) {
  return index >= 0 && index < SERIES ? `var(--series-${index})` : "var(--series-rest)";
}
