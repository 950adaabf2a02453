// Builds elements. Strings always become text nodes, so nothing in a profile can become markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: any) => void)>} Props */

/**
 * @template {Element} E
 * @param {E} element
 * @param {Props} props attributes; functions, named `onclick` and so on, become listeners
 * @param {Child[]} children
 */
function fill(element, props, children) {
  for (const [name, value] of Object.entries(props)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (value !== false && value !== undefined)
      element.setAttribute(name, value === true ? "" : String(value));
  }
  show(element, ...children);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Props} [props]
 * @param {...Child} children
 */
export function h(tag, props = {}, ...children) {
  return fill(document.createElement(tag), props, children);
}

/**
 * @template {keyof SVGElementTagNameMap} K
 * @param {K} tag
 * @param {Props} [props]
 * @param {...Child} children
 */
export function svg(tag, props = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), props, children);
}

/**
 * Replaces an element's children.
 * @param {Element} element
 * @param {...Child} children
 */
export function show(element, ...children) {
  element.replaceChildren(.../** @type {(Node | string)[]} */ (children.filter(Boolean)));
}

/**
 * Sets styles through the object model, since the content policy forbids `style` attributes.
 * @template {HTMLElement | SVGElement} E
 * @param {E} element
 * @param {Record<string, string>} styles
 */
export function styled(element, styles) {
  for (const [name, value] of Object.entries(styles)) element.style.setProperty(name, value);
  return element;
}

/** @param {number} fraction */
export function cssPercent(fraction) {
  return `${(100 * fraction).toFixed(3)}%`;
}

/**
 * @param {number} value
 * @param {number} least
 * @param {number} most
 */
export function clamp(value, least, most) {
  return Math.max(least, Math.min(most, value));
}

/**
 * Puts a floating element below a box, or above it if only there it fits, and never off the screen.
 * @param {HTMLElement} element has `position: fixed`, and is shown
 * @param {{left: number, top: number, bottom: number}} anchor `left` is where it should begin
 */
export function placeNear(element, { left, top, bottom }) {
  const margin = 6;
  const { offsetWidth: width, offsetHeight: height } = element;
  const { clientWidth, clientHeight } = document.documentElement;
  const fitsOnlyAbove = bottom + height + margin > clientHeight && top - height >= margin;
  const x = clamp(left, margin, clientWidth - width - margin);
  const y = clamp(fitsOnlyAbove ? top - height : bottom, margin, clientHeight - height - margin);
  styled(element, { translate: `${Math.round(x)}px ${Math.round(y)}px` });
}

const ICONS = {
  chevron: "M4 6l4 4 4-4",
  clock: "M8 2a6 6 0 100 12A6 6 0 008 2zM8 4.8V8l2.2 1.4",
  close: "M4 4l8 8M12 4l-8 8",
  code: "M5.5 4.5L2 8l3.5 3.5M10.5 4.5L14 8l-3.5 3.5",
  earlier: "M10 4L6 8l4 4",
  later: "M6 4l4 4-4 4",
  download: "M8 2.5v8M4.8 7.5L8 10.7l3.2-3.2M3 13.5h10",
  filter: "M2.5 4h11M4.5 8h7M6.5 12h3",
  help: "M8 2a6 6 0 100 12A6 6 0 008 2zM6.3 6.4A1.7 1.7 0 118 8.2v.8M8 11.2v.1",
  leave: "M6.5 2.5h-4v11h4M6 8h8M11 5l3 3-3 3",
  link: "M6.5 9.5l3-3M7.2 4.6l1-1a3 3 0 014.2 4.2l-1 1M8.8 11.4l-1 1a3 3 0 01-4.2-4.2l1-1",
  play: "M5 3l8 5-8 5z",
  refresh: "M13.2 9.2A5.3 5.3 0 1112 4.5L13.5 6M13.5 2.5V6H10",
  search: "M7 2.5a4.5 4.5 0 100 9 4.5 4.5 0 000-9zM10.4 10.4l3.1 3.1",
  theme: "M8 2a6 6 0 100 12A6 6 0 008 2zM8 2v12M8 5.5l3-2.6M8 9l5-4.3M8 12.5l6-5.2",
  upload: "M8 10.7v-8M4.8 5.7L8 2.5l3.2 3.2M3 13.5h10",
  widen: "M7 2.5a4.5 4.5 0 100 9 4.5 4.5 0 000-9zM10.4 10.4l3.1 3.1M5 7h4",
};

/** @typedef {keyof typeof ICONS} Icon */

/** @param {Icon} name */
export function icon(name) {
  const props = { class: "icon", viewBox: "0 0 16 16", "aria-hidden": "true" };
  return svg("svg", props, svg("path", { d: ICONS[name] }));
}
