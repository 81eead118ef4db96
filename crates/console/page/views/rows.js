// Which workloads the list shows, and in what order.

/** @import { Activity, Listed, ObjectRef, Overview } from "../types.js" */
import { sum } from "../lib/format.js";
import { kindOf, runtimeOf } from "../parts/state.js";

/** @typedef {Listed & {activity: Activity | null, rate: number, errorShare: number}} Row */

/** @type {Record<string, (row: Row) => boolean>} */
export const STATES = {
  unready: (row) => !row.ready,
  erring: (row) => row.errorShare > 0,
  running: (row) => row.instances > 0,
};

/** Each gives what comes first the lowest key. @type {Record<string, (row: Row) => string | number>} */
const ORDERS = {
  state: (row) => [!row.ready, row.errorShare > 0, row.activity !== null, row.instances > 0, true].indexOf(true),
  name: (row) => row.name,
  namespace: (row) => row.namespace,
  kind: (row) => `${row.dialect} ${runtimeOf(row)}`,
  rate: (row) => -row.rate,
  errors: (row) => -row.errorShare,
  p50: (row) => -(row.activity?.p50 ?? 0),
  p99: (row) => -(row.activity?.p99 ?? 0),
  instances: (row) => -row.instances,
  cold: (row) => -(row.activity?.coldStarts ?? 0),
};
const collator = new Intl.Collator("en", { numeric: true });

/**
 * @param {Listed[]} workloads
 * @param {Overview} overview
 * @returns {Row[]} By name.
 */
export function rowsOf(workloads, overview) {
  const id = (/** @type {ObjectRef} */ it) => `${it.resource}/${it.namespace}/${it.name}`;
  const activities = new Map(overview.targets.map((it) => [id(it.name), it]));
  return workloads
    .toSorted((one, other) => collator.compare(one.name, other.name))
    .map((workload) => {
      const activity = together(workload.targets.flatMap((it) => activities.get(id(it)) ?? []));
      const errorShare = activity ? sum(activity.errors) / (sum(activity.rate) || 1) : 0;
      return { ...workload, activity, errorShare, rate: activity?.rate.at(-1) ?? 0 };
    });
}

/**
 * Percentiles cannot be added up, so they are those of the busiest Revision.
 * @param {Activity[]} parts
 * @returns {Activity | null}
 */
function together(parts) {
  if (parts.length < 2) return parts[0] ?? null;
  const busiest = parts.reduce((one, other) => (sum(other.rate) > sum(one.rate) ? other : one));
  /** @param {"rate" | "errors"} field */
  const added = (field) => busiest[field].map((_, index) => sum(parts.map((it) => it[field][index])));
  return {
    ...busiest,
    rate: added("rate"),
    errors: added("errors"),
    coldStarts: sum(parts.map((it) => it.coldStarts)),
  };
}

/**
 * @param {Row[]} rows
 * @param {URLSearchParams} query
 */
export function matching(rows, query) {
  const words = (query.get("q") ?? "").toLowerCase().split(/\s+/);
  const namespace = query.get("namespace");
  return rows.filter((row) => {
    const text = `${row.namespace}/${row.name} ${kindOf(row)} ${runtimeOf(row)}`.toLowerCase();
    return (!namespace || row.namespace === namespace) && words.every((word) => text.includes(word));
  });
}

/**
 * @param {Row[]} rows
 * @param {string} order
 * @param {boolean} isReversed
 */
export function sorted(rows, order, isReversed) {
  const key = ORDERS[order] ?? ORDERS.state;
  return rows.toSorted((one, other) => {
    const [a, b] = [key(one), key(other)];
    const byKey = typeof a === "string" ? collator.compare(a, String(b)) : a - Number(b);
    return isReversed ? -byKey : byKey;
  });
}
