// Numbers and waits in words.

/** @import {Wait} from "./api.js" */

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const brief = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 });

/** @param {number} value */
export const count = (value) => value.toLocaleString("en");

/** @param {number} value */
export const short = (value) => compact.format(value);

/** @param {number} value */
export function measure(value) {
  const size = Math.abs(value);
  if (size >= 1e15 || (size < 1e-3 && size > 0)) return value.toExponential(2);
  return size >= 1e5 ? short(value) : brief.format(value);
}

/** @param {number} perSecond */
export function rate(perSecond) {
  return `${short(perSecond < 10 ? Math.round(perSecond * 10) / 10 : Math.round(perSecond))}/s`;
}

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(1, bytes)) / 3));
  return `${(bytes / 1000 ** power).toFixed(power ? 1 : 0)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

/** @param {number} ms */
export const rtt = (ms) => `${ms.toFixed(ms < 10 ? 1 : 0)} ms`;

/** @param {number} seconds */
export function span(seconds) {
  if (seconds < 60) return `${Math.floor(seconds)} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min`;
  return `${Math.floor(seconds / 3600)} h`;
}

/** @type {Record<string, string>} */
const WAITS = {
  link_down: "link down",
  machine_down: "machine down",
  blocked: "blocked",
  held_back: "held back",
  silent_source: "silent",
  no_output: "no output",
  input: "awaits input",
  room: "awaits room",
  timer: "awaits timer",
  thread: "awaits thread",
  not_started: "not started",
};

/** @param {string} reason */
export const reason = (reason) => WAITS[reason] ?? reason;

/** @param {Wait} wait */
export function wait({ reason: why, on, seconds }) {
  return `${reason(why)}${on ? ` (${on})` : ""}${seconds ? `, over ${span(seconds)}` : ""}`;
}
