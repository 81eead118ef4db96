// Draws values as SVG, in a box of 100 by 100 that stretches to its place.

import { svg } from "../lib/dom.js";

/** @typedef {{values: (number | null)[], shape: "area" | "line" | "steps" | "bars", colour: string}} Trace */

const STRETCHED = { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" };

/** A round number that is no less than any value, and whose half is round too. @param {Trace[]} traces */
export function ceiling(traces) {
  const most = Math.max(0, ...traces.flatMap((it) => it.values.map(Number))) || 1;
  const magnitude = 10 ** Math.floor(Math.log10(most));
  return magnitude * ([1, 2, 4, 6, 8].find((it) => it * magnitude >= most) ?? 10);
}

/**
 * @param {Trace[]} traces
 * @param {number} top
 * @param {number | null} cursor The index to mark.
 */
export function plot(traces, top, cursor) {
  const grid = svg("path", { class: "grid", d: "M0 0H100M0 50H100M0 100H100" });
  const mark = cursor !== null && svg("path", { class: "cursor", d: `M${across(cursor, traces[0])} 0V100` });
  return svg("svg", { class: "plot", ...STRETCHED }, grid, ...traces.map((it) => draw(it, top)), mark);
}

/**
 * @param {number[]} rate
 * @param {number[]} errors
 */
export function sparkline(rate, errors) {
  const top = Math.max(...rate) || 1;
  // Even one error among many requests must show.
  const marks = errors.map((it) => it && Math.max(it, top / 6));
  const failed = draw({ values: marks, shape: "bars", colour: "red" }, top);
  const all = draw({ values: rate, shape: "area", colour: "blue" }, top);
  return svg("svg", { class: "sparkline", ...STRETCHED }, all, failed);
}

/**
 * @param {number} index
 * @param {Trace} trace
 */
function across(index, { values }) {
  return ((index / Math.max(1, values.length - 1)) * 100).toFixed(2);
}

/**
 * @param {Trace} trace
 * @param {number} top
 */
function draw(trace, top) {
  const { values, shape, colour } = trace;
  const place = (/** @type {number} */ index) => [
    across(index, trace),
    (100 - (Number(values[index]) / top) * 100).toFixed(2),
  ];
  const commands = values.map((value, index) => {
    if (value === null) return "";
    const [x, y] = place(index);
    if (shape === "bars") return value > 0 ? `M${x} 100V${y}` : "";
    if (typeof values[index - 1] !== "number") return `M${x} ${y}`;
    return shape === "steps" ? `H${x}V${y}` : `L${x} ${y}`;
  });
  const d = commands.join("");
  const isFilled = d && (shape === "area" || shape === "steps");
  const fill = isFilled && svg("path", { class: "fill", d: `${d}V100H0z` });
  const dots = shape === "line" ? easilyMissed(values).map((index) => `M${place(index).join(" ")}h0`) : [];
  const marks = dots.length > 0 && svg("path", { class: "dots", d: dots.join("") });
  return svg("g", { class: `trace ${shape} ${colour}` }, fill, svg("path", { class: "stroke", d }), marks);
}

/** The indices of the peak, and of values beside a gap, where there may be no line to see. @param {Trace["values"]} values */
function easilyMissed(values) {
  const peak = values.indexOf(Math.max(...values.map(Number)));
  const isMissed = (/** @type {number} */ index) =>
    index === peak || values[index - 1] === null || values[index + 1] === null;
  return [...values.keys()].filter((index) => values[index] !== null && isMissed(index));
}
