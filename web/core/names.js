// Short forms of function names, and the package that each belongs to.

/** @import { Origin } from "./reports.js" */

/**
 * @typedef {object} Name
 * @property {string} label without return type, parameters, template arguments or package path
 * @property {string} brief its last part, for where the label does not fit
 * @property {string} package empty if the name does not tell
 */

/** A frame without symbols is its binary and its address. */
export const UNNAMED = /\+0x[0-9a-f]+$/;

const OPERATOR = /operator\s*(?:\(\)|\[\]|[-+*/%^&|~!=<>,]+|[\w :*&[\]]+)/y;

/**
 * Drops what is inside <...> and (...), as in C++, Rust and Java signatures.
 * @param {string} name
 */
function withoutArguments(name) {
  let result = "";
  let depth = 0;
  for (let at = 0; at < name.length; at++) {
    OPERATOR.lastIndex = at;
    const operator = name[at] === "o" && !/\w/.test(name[at - 1] ?? "") && OPERATOR.exec(name);
    if (operator) {
      if (!depth) result += operator[0].trim().replaceAll(" ", "\u00a0");
      at += operator[0].length - 1;
    } else if ("<(".includes(name[at])) depth++;
    else if (name[at] === ")" || (name[at] === ">" && name[at - 1] !== "-")) depth--;
    else if (!depth) result += name[at];
  }
  return depth ? name : result;
}

/** @param {string} name */
function scoped(name) {
  const plain = name
    .replaceAll("(anonymous namespace)::", "")
    .replace(/\[abi:\w+\]| \[clone [^\]]*\]|::h[0-9a-f]{16}$/g, "")
    .replace(/^<[&*]?(?:mut |const |dyn )?([\w:]+)/, "$1<"); // Rust's <Type as Trait>::method
  const words = withoutArguments(plain)
    .replace(/ (?:const|volatile|&+)(?=$|[ :])/g, "")
    .trim()
    .split(" ");
  const parts = (words.at(-1) ?? "").split("::").filter(Boolean);
  if (!parts.length) return undefined;
  const inside = parts.length > 1 ? parts[0] : "";
  return { label: parts.join("::"), brief: parts[parts.length - 1], package: inside };
}

// A return type, a package with slashes or at least one dot, a class, a method and parameters.
const JAVA =
  /^(?:[\w$.[\]]+ )?((?:[a-z_][\w$]*\/)+|(?:[a-z_][\w$]*\.){2,})([A-Z][\w$]*(?:[./]0x[0-9a-f]+)?)\.([\w$<>]+)(?:\(.*)?$/;
const GO = /^((?:[\w.~%-]+\/)*)([\w%-]+)\.([\w(].*)$/;

/**
 * @param {string} name
 * @returns {Name}
 */
export function readable(name) {
  const unchanged = { label: name, brief: name, package: "" };
  if (name.length > 8192 || UNNAMED.test(name)) return unchanged;

  const java = JAVA.exec(name);
  if (java) {
    const [, path, type, method] = java;
    const label = `${type}.${method}`;
    return {
      label,
      brief: method.startsWith("<") ? label : method,
      package: path.slice(0, -1).replaceAll("/", "."),
    };
  }
  if (name.includes("::") || /^[\w ]+(<.*>)?\(.*\)$/.test(name)) return scoped(name) ?? unchanged;

  const go = GO.exec(name.replace(/\[.*\]/, "[…]"));
  if (!go || /^(?:cold|isra|part|constprop|lto_priv|llvm|so)\b/.test(go[3])) return unchanged;
  const [, path, last, rest] = go;
  return { label: `${last}.${rest}`, brief: rest.replace(/^\(.*\)\./, ""), package: path + last };
}

/** @param {Origin & {name: string}} frame */
export function packageOf({ name, file, binary, frame_type }) {
  const library = /.*(?:node_modules|site-packages|dist-packages|gems)\/((?:@[^/]+\/)?[^/]+)/.exec(
    file ?? "",
  );
  if (library) return library[1];
  if (file && /\.(?:py|[cm]?js|ts|rb|php|pl|pm|lua|exs?|erl)$|^node:/.test(file))
    return basename(file);
  return readable(name).package || basename(binary || frame_type || file || "");
}

const TYPES_BY_SUFFIX = new Map(
  Object.entries({
    go: "go",
    py: "cpython",
    js: "v8js",
    ts: "v8js",
    java: "jvm",
    rb: "ruby",
    php: "php",
    rs: "rust",
  }),
);

/**
 * Only the eBPF profiler states a frame's type, so that of other senders' frames is a guess.
 * @param {Origin & {name: string}} frame
 */
export function frameTypeOf({ name, file, binary, frame_type }) {
  if (frame_type) return frame_type;
  if (name.endsWith("_[k]") || /^\[kernel|^vmlinux/.test(basename(binary ?? ""))) return "kernel";
  if (JAVA.test(name) || (/^[A-Z][\w$]*\.[\w$<>]+$/.test(name) && !file)) return "jvm";
  return TYPES_BY_SUFFIX.get(file?.split(".").at(-1) ?? "") ?? "native";
}

/** @param {Origin} frame */
export function placeOf({ file, line }) {
  return file && line ? `${file}:${line}` : (file ?? "");
}

/** @param {string} path */
export function basename(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}
