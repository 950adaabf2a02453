// Parts of the page are drawn anew, or hidden, while the keyboard is in them. The focus then goes
// to the element that took the old one's place, or else to the nearest that was around it.

/** @type {HTMLElement[]} the element that last had the focus, and then its ancestors */
let trail = [];

/** @param {Element} element */
function nameOf(element) {
  return element.id || element.ariaLabel || element.textContent;
}

function restore() {
  const [last] = trail;
  if (!last || last.checkVisibility()) return;
  if (![document.body, last].some((each) => each === document.activeElement)) return;
  const around = trail.find((element) => element.checkVisibility());
  trail = [];
  if (!around || around === document.body) return;
  const twin = [...around.querySelectorAll(last.localName)].find(
    (element) => nameOf(element) === nameOf(last) && element.checkVisibility(),
  );
  const heir = twin instanceof HTMLElement ? twin : around;
  if (!heir.hasAttribute("tabindex") && heir.tabIndex < 0) heir.tabIndex = -1;
  heir.focus({ preventScroll: true });
}

export function keepFocus() {
  addEventListener("focusin", (event) => {
    trail = event.composedPath().filter((target) => target instanceof HTMLElement);
  });
  addEventListener("pointerdown", () => (trail = []), true);
  new MutationObserver(restore).observe(document.body, {
    subtree: true,
    childList: true,
    attributeFilter: ["hidden"],
  });
}
