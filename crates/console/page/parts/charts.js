// Five live charts with one cursor.

/** @import { ObjectRef, Series } from "../types.js" */
/** @import { Child } from "../lib/dom.js" */
/** @import { Trace } from "./plot.js" */
import { call } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { NOTHING, amount, count, duration, percent, sum, timeOfDay } from "../lib/format.js";
import { poll, turns } from "../lib/poll.js";
import { ceiling, plot } from "./plot.js";
import { alarm, aside, segments } from "./widgets.js";

/**
 * @typedef {object} Chart
 * @property {string} title
 * @property {(series: Series) => Trace[]} traces
 * @property {(series: Series, at: number | null) => [string, Child]} reading A figure, and what it is.
 * @property {boolean} [readsLatest] Whether, with no cursor, the figure is the last step's and not the window's.
 * @property {(value: number) => string} [tick]
 * @property {number} [least] Of the axis's top.
 */

/** @type {[string, string][]} */
const WINDOWS = [
  ["60", "1 min"],
  ["300", "5 min"],
  ["3600", "1 hour"],
];
const WINDOW = "hearth.window";
/** @type {Series} */
const NO_SERIES = { step: 1, times: [], rate: [], errors: [], p50: [], p99: [], instances: [], coldStarts: [] };

/** @type {Chart[]} */
const CHARTS = [
  {
    title: "Requests",
    traces: ({ rate }) => [{ values: rate, shape: "area", colour: "blue" }],
    reading: ({ rate }, at) => [amount(rate.at(at ?? -1) ?? 0), "per second"],
    readsLatest: true,
  },
  {
    title: "Latency",
    traces: ({ p50, p99 }) => [
      { values: p99, shape: "line", colour: "violet faint" },
      { values: p50, shape: "line", colour: "violet" },
    ],
    reading: ({ p50, p99, windowP50, windowP99 }, at) => {
      const [median, tail] = at === null ? [windowP50, windowP99] : [p50[at], p99[at]];
      if (typeof median !== "number") return [NOTHING, "no requests"];
      return [duration(median), ["p50 · ", h("strong", {}, duration(tail)), " p99"]];
    },
    tick: duration,
  },
  {
    title: "Errors",
    traces: ({ errors, step }) => [{ values: errors.map((it) => Math.round(it * step)), shape: "bars", colour: "red" }],
    reading: ({ errors, rate, step }, at) => {
      if (at !== null) return [count(Math.round(errors[at] * step)), `in ${step} s`];
      const total = Math.round(sum(errors) * step);
      return [count(total), total ? `${percent(sum(errors) / sum(rate))} of requests` : "in all"];
    },
    least: 2,
  },
  {
    title: "Instances",
    traces: ({ instances }) => [{ values: instances, shape: "steps", colour: "green" }],
    reading: ({ instances }, at) => [count(instances.at(at ?? -1) ?? 0), ""],
    readsLatest: true,
    least: 2,
  },
  {
    title: "Cold starts",
    traces: ({ coldStarts }) => [{ values: coldStarts, shape: "bars", colour: "amber" }],
    reading: ({ coldStarts, step }, at) =>
      at === null ? [count(sum(coldStarts)), "in all"] : [count(coldStarts[at]), `in ${step} s`],
    least: 2,
  },
];

/**
 * @param {AbortSignal} signal
 * @param {() => ObjectRef[] | null} targets Empty for all of them, and `null` for none.
 */
export function liveCharts(signal, targets) {
  let series = NO_SERIES;
  /** @type {number | null} */
  let cursor = null;
  const [picker, trouble, nextTurn] = [h("div"), alarm(), turns(signal)];
  const grid = h("div", {
    class: "charts",
    tabindex: 0,
    role: "group",
    "aria-label": "Charts. The arrow keys read earlier values.",
    onpointermove: point,
    onkeydown: step,
    onpointerleave: () => show(null),
    onblur: () => show(null),
  });

  /** @param {number | null} at */
  function show(at) {
    const last = series.times.length - 1;
    cursor = at === null || last < 0 ? null : Math.max(0, Math.min(last, at));
    update(grid, ...CHARTS.map((chart) => figure(chart, series, cursor)));
  }

  /** @param {PointerEvent & {target: Element}} event */
  function point({ target, clientX }) {
    const box = target.closest("figure")?.querySelector(".plot")?.getBoundingClientRect();
    show(box ? Math.round(((clientX - box.left) / box.width) * (series.times.length - 1)) : null);
  }

  /** @param {KeyboardEvent} event */
  function step(event) {
    const move = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity }[event.key];
    if (event.key === "Escape") show(null);
    if (!move || event.altKey || event.metaKey) return;
    event.preventDefault();
    show((cursor ?? series.times.length) + move);
  }

  /** @param {string} seconds */
  function choose(seconds) {
    localStorage.setItem(WINDOW, seconds);
    update(picker, segments("Time shown", WINDOWS, seconds, choose));
    const signal = nextTurn();
    const refresh = async () => {
      const body = { targets: targets(), seconds: Number(seconds) };
      series = body.targets ? await call("series", { body, signal }) : NO_SERIES;
      show(cursor);
    };
    poll(signal, 1000, refresh, trouble.report);
  }

  show(null);
  choose(localStorage.getItem(WINDOW) ?? "300");
  return { picker, element: h("div", { class: "stack" }, trouble.element, grid) };
}

/** @param {Series} series */
function windowOf({ times, step }) {
  const minutes = Math.round((times.length * step) / 60);
  return minutes === 60 ? "last hour" : `last ${minutes} min`;
}

/**
 * @param {Chart} chart
 * @param {Series} series
 * @param {number | null} cursor
 */
function figure({ title, traces, reading, readsLatest, tick = amount, least = 0 }, series, cursor) {
  const [drawn, { times }] = [traces(series), series];
  const top = Math.max(least, ceiling(drawn));
  const [value, meaning] = times.length ? reading(series, cursor) : [NOTHING, ""];
  const time = (/** @type {number} */ index) => timeOfDay(new Date(times[index] * 1000));
  const covered = cursor !== null ? time(cursor) : readsLatest ? "now" : windowOf(series);
  return h(
    "figure",
    { class: "card chart", "aria-label": title },
    h("figcaption", {}, title, times.length > 0 && aside(covered)),
    h("p", { class: "reading" }, h("b", {}, value), meaning),
    h(
      "div",
      { class: "ticks", "aria-hidden": "true" },
      ...[top, top / 2, 0].map((it) => h("span", {}, it ? tick(it) : "0")),
    ),
    plot(drawn, top, cursor),
    h(
      "div",
      { class: "times", "aria-hidden": "true" },
      h("span", {}, times.length > 0 && time(0)),
      h("span", {}, "now"),
    ),
  );
}
