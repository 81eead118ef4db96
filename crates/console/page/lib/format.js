export const NOTHING = "–";

const whole = new Intl.NumberFormat("en");
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const small = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });
const clock = new Intl.DateTimeFormat("en", { timeStyle: "medium", hourCycle: "h23" });
const day = new Intl.DateTimeFormat("en", { month: "short", day: "numeric" });
const relative = new Intl.RelativeTimeFormat("en");
/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const UNITS = [
  ["day", 86_400],
  ["hour", 3600],
  ["minute", 60],
];

/** @param {number} value */
export function count(value) {
  return whole.format(value);
}

/** @param {number} value */
export function amount(value) {
  return (value < 10 ? small : short).format(value);
}

/** @param {number | null | undefined} milliseconds */
export function duration(milliseconds) {
  if (typeof milliseconds !== "number") return NOTHING;
  return milliseconds < 999.5 ? `${amount(milliseconds)} ms` : `${amount(milliseconds / 1000)} s`;
}

/** @param {number} share From 0 to 1. */
export function percent(share) {
  return share > 0 && share < 0.001 ? "<0.1%" : `${Number((share * 100).toFixed(1))}%`;
}

/** @param {number} value */
export function bytes(value) {
  return value < 1024 ? `${value} B` : `${amount(value / 1024)} KiB`;
}

/** @param {Date} date */
export function timeOfDay(date) {
  return clock.format(date);
}

/** @param {Date} date */
export function instant(date) {
  return `${day.format(date)} ${timeOfDay(date)}.${String(date.getMilliseconds()).padStart(3, "0")}`;
}

/** @param {Date} date */
export function fromNow(date) {
  const seconds = (date.getTime() - Date.now()) / 1000;
  const unit = UNITS.find(([, length]) => Math.abs(seconds) >= length);
  if (unit) return relative.format(Math.trunc(seconds / unit[1]), unit[0]);
  return seconds > 1 ? relative.format(Math.round(seconds), "second") : "just now";
}

/** @param {string} text */
export function capitalized(text) {
  return text.startsWith("hearth") ? text : text.charAt(0).toUpperCase() + text.slice(1);
}

/** `LoadFailed` and `load_failed` become `Load failed`. @param {string} reason */
export function inWords(reason) {
  return capitalized(
    reason.replaceAll("_", " ").replace(/(?<=[a-z])[A-Z](?=[a-z])/g, (letter) => ` ${letter.toLowerCase()}`),
  );
}

/** Leaves out a terminal's colours and cursor movements. @param {string} text */
export function plain(text) {
  // eslint-disable-next-line no-control-regex
  return text.replace(/\x1b\[[0-?]*[ -/]*[@-~]/g, "");
}

/** @param {number[]} values */
export function sum(values) {
  return values.reduce((total, value) => total + value, 0);
}
