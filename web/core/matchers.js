// Edits selectors such as {service_name="api", thread.name=~"http-.*"}. The server parses them.

const QUOTED = String.raw`"(?:[^"\\]|\\.)*"?|'(?:[^'\\]|\\.)*'?`;
const MATCHER = new RegExp(String.raw`(?:${QUOTED}|[^,{}"'])+`, "g");
const PARTS = new RegExp(String.raw`^(${QUOTED}|[^\s=!"']*)\s*(=~|!~|!=|=)?\s*(.*)$`, "s");

/** @param {string} text */
function quote(text) {
  return `"${text.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;
}

/** @param {string} text */
function unquote(text) {
  return /^["']/.test(text) ? text.replace(/\\(.)|^["']|["']$/g, "$1") : text;
}

/** @param {string} key */
function spellKey(key) {
  return /^[A-Za-z_][\w.]*$/.test(key) ? key : quote(key);
}

/** @param {string} matcher */
function partsOf(matcher) {
  const [, key = "", operator = "", value = ""] = PARTS.exec(matcher.trim()) ?? [];
  return { key: unquote(key), operator, value: unquote(value) };
}

/**
 * @param {string} one
 * @param {string} other
 */
function isSameKey(one, other) {
  return one.replaceAll(".", "_") === other.replaceAll(".", "_");
}

/** @param {string} selector */
function split(selector) {
  return (selector.match(MATCHER) ?? []).map((matcher) => matcher.trim()).filter(Boolean);
}

/** @param {string[]} matchers */
function join(matchers) {
  return matchers.length ? `{${matchers.join(", ")}}` : "";
}

/**
 * Requires `key` to be `value`, in place of what was asked of it before.
 * @param {string} selector
 * @param {string} key
 * @param {string} value
 */
export function narrow(selector, key, value) {
  return join([...split(without(selector, key)), `${spellKey(key)}=${quote(value)}`]);
}

/**
 * The one value that a selector allows for an attribute, or empty. A dot is an underscore here.
 * @param {string} selector
 * @param {string} key
 */
export function requiredValue(selector, key) {
  const isWanted = (/** @type {ReturnType<typeof partsOf>} */ parts) =>
    parts.operator === "=" && isSameKey(parts.key, key);
  return split(selector).map(partsOf).find(isWanted)?.value ?? "";
}

/**
 * The selector with nothing asked of `key`.
 * @param {string} selector
 * @param {string} key
 */
export function without(selector, key) {
  return join(split(selector).filter((matcher) => !isSameKey(partsOf(matcher).key, key)));
}

/**
 * The matchers that another selector lacks.
 * @param {string} selector
 * @param {string} other
 */
export function distinction(selector, other) {
  const shared = split(other);
  return split(selector)
    .filter((matcher) => !shared.includes(matcher))
    .join(", ");
}

/**
 * What is being typed at the caret, and how to complete it.
 * @param {string} selector
 * @param {number} caret
 */
export function completionAt(selector, caret) {
  const found = [...selector.matchAll(MATCHER)].find(
    (match) => match.index <= caret && caret <= match.index + match[0].length,
  );
  const start = found?.index ?? caret;
  const before = split(selector.slice(0, start));
  const after = split(selector.slice(start + (found?.[0].length ?? 0)));
  const { key, operator, value } = partsOf(selector.slice(start, caret));
  return {
    /** The attribute whose value is being typed, or empty while its name is. */
    key: operator ? key : "",
    typed: operator ? value : key,
    others: join([...before, ...after]),
    /** @param {string} choice */
    accept(choice) {
      const literal = operator.endsWith("~") ? escapePattern(choice) : choice;
      const matcher = operator
        ? spellKey(key) + operator + quote(literal)
        : `${spellKey(choice)}=""`;
      const end = join([...before, matcher]).length - 1;
      return { text: join([...before, matcher, ...after]), caret: operator ? end : end - 1 };
    },
  };
}

/**
 * A regular expression that matches this text, here and on the server.
 * @param {string} text
 */
export function escapePattern(text) {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}

// What a label leaves out around `::`: arguments, tags, a trait, and unnamed namespaces.
const SCOPE = String.raw`(?:(?:[<(\[]| as ).*[>)\]](?: const)?)?::(?:\(anonymous namespace\)::)*`;

/**
 * Matches the full names that have this text in them, or in their labels (names.js).
 * @param {string} text
 */
function labelPattern(text) {
  return escapePattern(text.trim())
    .replaceAll("\u00a0", " ")
    .replaceAll("…", ".*")
    .replace(/(?<=.)::/g, () => SCOPE);
}

/**
 * What the search box means: text in any case, with `|` between alternatives, or /a pattern/.
 * @param {string} search
 */
export function searchPattern(search) {
  const [, pattern] = /^\/(.+)\/$/.exec(search.trim()) ?? [];
  const words = search.split("|").map(labelPattern);
  const source = pattern ?? words.filter(Boolean).join("|");
  try {
    return source ? new RegExp(source, "i") : undefined;
  } catch {
    return new RegExp(escapePattern(search), "i");
  }
}
