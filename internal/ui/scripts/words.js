/** @type {[number, string][]} */
const TIME_UNITS = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"], [1, "ns"]];

/**
 * Returns nanoseconds in words, as the server writes them.
 * @param {number} ns
 * @param {number} [figures]
 */
export function duration(ns, figures = 3) {
  if (ns === 0) return "0 s";
  if (Math.abs(ns) >= 10 ** figures * 1e8) return `${Math.round(ns / 1e9)} s`;
  const rounded = Number(ns.toPrecision(figures));
  const [scale, unit] = TIME_UNITS.find(([scale]) => Math.abs(rounded) >= scale) ?? [1, "ns"];
  return `${Number((rounded / scale).toPrecision(figures))} ${unit}`;
}

/** @param {number} size */
function byteSize(size) {
  const units = ["bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
  for (; Math.abs(size) >= 1024; size /= 1024) units.shift();
  return `${Math.abs(size) >= 100 ? Math.round(size) : Number(size.toPrecision(3))} ${units[0]}`;
}

/**
 * @param {number} value
 * @param {string} unit
 */
export function amount(value, unit) {
  if (unit === "nanoseconds") return duration(value);
  if (unit === "samples") return plural(value, "sample");
  if (unit === "bytes") return byteSize(value);
  return value.toLocaleString("en") + (unit === "count" ? "" : ` ${unit}`);
}

/**
 * @param {number} value
 * @param {string} unit
 */
export function signedAmount(value, unit) {
  return (value > 0 ? "+" : value < 0 ? "−" : "") + amount(Math.abs(value), unit);
}

/**
 * @param {number} n
 * @param {string} noun
 */
export function plural(n, noun) {
  return `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function percent(part, whole) {
  return `${(whole ? (100 * part) / whole : 0).toFixed(1)}%`;
}

/** @type {Record<string, string>} */
export const STATE_NAMES = {
  running: "running",
  runnable: "waiting for a CPU",
  blocked: "blocked",
  syscall: "in a system call",
  gc: "garbage collection",
  stalled: "process stalled",
  unobserved: "not observed",
};

/** @type {Record<string, string>} */
export const SOURCE_NAMES = {
  exact: "exact",
  sampled: "exact times, sampled stack",
  tick: "sampled",
  inferred: "inferred: a wait, shared among the goroutines it may have been for",
  none: "not observed",
};

/**
 * Returns the least of 1, 2 or 5 times a power of ten that is at least rough.
 * @param {number} rough
 */
export function roundStep(rough) {
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * ([1, 2, 5].find((n) => n * power >= rough) ?? 10);
}

/**
 * Returns a 32-bit FNV-1a hash.
 * @param {string} text
 */
export function hashText(text) {
  let hash = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  return hash >>> 0;
}
