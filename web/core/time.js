// Times are Unix milliseconds here, and are shown in the browser's time zone.

/** @typedef {{from: number, to: number}} Period */

export const NANOSECONDS = 1e6;
export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

/** @type {Record<string, [size: number, name: string]>} */
const UNITS = { s: [SECOND, "second"], m: [MINUTE, "minute"], h: [HOUR, "hour"], d: [DAY, "day"] };
const RELATIVE = /^-(\d{1,5})([smhd])$/;

// "Now" stands still until a refresh or another range, so that all parts of a view show the same period.
let present = Date.now();
let serverAhead = 0;

export function now() {
  return present;
}

/** @param {number} [serverTime] corrects this device's clock from now on */
export function advanceNow(serverTime) {
  if (serverTime) serverAhead = serverTime - Date.now();
  present = Date.now() + serverAhead;
}

/** @param {string} text a time in a URL */
export function isRelative(text) {
  return text === "now" || RELATIVE.test(text);
}

/** @param {number} time */
export function iso(time) {
  return new Date(Math.round(time)).toISOString().replace(".000Z", "Z");
}

/**
 * The time in a URL, or NaN for the spellings that are left to the server.
 * @param {string} text
 */
export function parse(text) {
  const relative = RELATIVE.exec(text);
  if (relative) return present - Number(relative[1]) * UNITS[relative[2]][0];
  if (text === "now") return present;
  return /^\d{4}-\d\d-\d\dT[\d:]+(\.\d{1,3})?Z$/.test(text) ? Date.parse(text) : NaN;
}

/**
 * A range as the API gets it, without relative times.
 * @param {string} from
 * @param {string} to
 */
export function pinned(from, to) {
  const pin = (/** @type {string} */ text) => (Number.isNaN(parse(text)) ? text : iso(parse(text)));
  return { from: pin(from), to: pin(to || (RELATIVE.test(from) ? "now" : "")) };
}

/** @param {Period} period */
export function rangeOf({ from, to }) {
  return { from: iso(from), to: iso(to) };
}

/** @param {number} time */
function day(time) {
  // The first use of Intl loads its data, which takes longer than drawing a flame graph.
  const [, month, date, year] = new Date(time).toDateString().split(" ");
  const isThisYear = Number(year) === new Date(present).getFullYear();
  return `${month} ${Number(date)}${isThisYear ? "" : `, ${year}`}`;
}

/**
 * The value of a datetime-local input.
 * @param {number} time
 */
export function local(time) {
  return new Date(time - new Date(time).getTimezoneOffset() * MINUTE).toISOString().slice(0, 23);
}

/**
 * The time of day, with as many digits as `step` calls for.
 * @param {number} time
 * @param {number} step
 */
export function clock(time, step) {
  return local(time).slice(11, step < SECOND ? 23 : step < MINUTE ? 19 : 16);
}

/** @param {number} time */
export function moment(time) {
  return `${day(time)}, ${clock(time, SECOND)}`;
}

/** @param {Period} period */
export function describePeriod({ from, to }) {
  const step = to - from < 10 * SECOND && (from % SECOND || to % SECOND) ? 1 : SECOND;
  const end = day(from) === day(to) ? "" : `${day(to)}, `;
  return `${day(from)}, ${clock(from, step)} – ${end}${clock(to, step)}`;
}

/**
 * @param {string} from
 * @param {string} to
 */
export function describeRange(from, to) {
  const relative = RELATIVE.exec(from);
  if (relative && (!to || to === "now")) {
    const name = UNITS[relative[2]][1];
    return relative[1] === "1" ? `Last ${name}` : `Last ${relative[1]} ${name}s`;
  }
  const period = { from: parse(from), to: parse(to) };
  if (!Number.isNaN(period.from + period.to)) return describePeriod(period);
  const spell = (/** @type {string} */ text) =>
    Number.isNaN(parse(text)) ? text : moment(parse(text));
  if (from && to) return `${spell(from)} – ${spell(to)}`;
  return from ? `Since ${spell(from)}` : to ? `Until ${spell(to)}` : "All time";
}

const STEPS = [
  ...[1, 2, 5, 10, 20, 50, 100, 200, 500],
  ...[1, 2, 5, 10, 15, 30].map((count) => count * SECOND),
  ...[1, 2, 5, 10, 15, 30].map((count) => count * MINUTE),
  ...[1, 2, 3, 6, 12].map((count) => count * HOUR),
  ...[1, 2, 7, 14, 30, 91, 365, 3650, 36500].map((count) => count * DAY),
];

/**
 * Round times within a period, for an axis.
 * @param {Period} period
 * @param {number} most
 */
export function ticks({ from, to }, most) {
  const step = STEPS.find((size) => (to - from) / size <= most) ?? to - from;
  const zone = new Date(from).getTimezoneOffset() * MINUTE;
  const marks = [];
  for (let time = Math.ceil((from - zone) / step) * step + zone; time < to; time += step) {
    const isDay = step >= DAY || (step >= MINUTE && clock(time, step) === "00:00");
    marks.push({ time, label: isDay ? day(time) : clock(time, step) });
  }
  return marks;
}

/**
 * @param {string} text two times, as FROM/TO
 * @returns {Period | undefined}
 */
export function parseWindow(text) {
  const [from, to] = text.split("/").map(parse);
  return from < to ? { from, to } : undefined;
}

/** @param {Period} period */
export function spellWindow({ from, to }) {
  return `${iso(from)}/${iso(to)}`;
}
