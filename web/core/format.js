// Numbers with their units, as people read them.

/** @type {Record<string, [size: number, name: string][]>} */
const SCALES = {
  nanoseconds: [
    [1, " ns"],
    [1e3, " µs"],
    [1e6, " ms"],
    [1e9, " s"],
    [60e9, " min"],
    [3600e9, " h"],
    [86400e9, " d"],
  ],
  bytes: [
    [1, " B"],
    [2 ** 10, " KiB"],
    [2 ** 20, " MiB"],
    [2 ** 30, " GiB"],
    [2 ** 40, " TiB"],
  ],
  count: [
    [1, ""],
    [1e3, "k"],
    [1e6, "M"],
    [1e9, "G"],
    [1e12, "T"],
  ],
};

/**
 * Three significant digits, in a unit that suits the value.
 * @param {number} value
 * @param {string} unit
 */
export function quantity(value, unit) {
  if (!value) return "0";
  const known = Object.hasOwn(SCALES, unit);
  const scales = SCALES[known ? unit : "count"];
  const size = Math.abs(value);
  const [divisor, name] = scales.findLast(([least]) => size >= least) ?? scales[0];
  const scaled = size / divisor;
  const whole = scaled >= 99.95 || (divisor === 1 && Number.isInteger(scaled));
  const digits = whole ? scaled.toFixed(0) : scaled.toPrecision(3);
  return `${value < 0 ? "−" : ""}${digits}${name}${known || !unit ? "" : ` ${unit}`}`;
}

/**
 * A round value at or above `value`, for the top of an axis.
 * @param {number} value
 * @param {string} unit
 */
export function roundUp(value, unit) {
  if (value <= 0) return 1;
  const scales = Object.hasOwn(SCALES, unit) ? SCALES[unit] : SCALES.count;
  const [divisor] = scales.findLast(([least]) => value >= least) ?? scales[0];
  const power = divisor * 10 ** Math.floor(Math.log10(value / divisor));
  return power * ([1, 1.2, 1.6, 2, 3, 4, 5, 6, 8].find((step) => step * power >= value) ?? 10);
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function share(part, whole) {
  const percent = whole ? (100 * part) / whole : 0;
  const size = Math.abs(percent);
  if (!size) return "0%";
  if (size < 0.01) return "<0.01%";
  return `${percent < 0 ? "−" : ""}${size.toFixed(size >= 99.95 ? 0 : size >= 1 ? 1 : 2)}%`;
}

/**
 * @param {number} before
 * @param {number} after
 */
export function growth(before, after) {
  if (before === after) return "0%";
  if (!before) return "new";
  if (!after) return "gone";
  if (after / before >= 10) return `×${quantity(after / before, "count")}`;
  return signed(after - before, share(Math.abs(after - before), Math.abs(before)));
}

/**
 * @param {number} value
 * @param {string} size how its absolute value reads
 */
export function signed(value, size) {
  return value ? `${value > 0 ? "+" : "−"}${size}` : size;
}

/**
 * With all its digits, in groups. Like dates, it does without Intl, which is slow to load.
 * @param {number} count a whole number
 */
export function integer(count) {
  return String(count).replace(/\B(?=(\d{3})+$)/g, ",");
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function plural(count, noun) {
  return `${integer(count)} ${noun}${count === 1 ? "" : "s"}`;
}
