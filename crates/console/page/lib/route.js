// All of a view's state is in the fragment, so that a link leads to the same sight.

/** @import { Named } from "../types.js" */

export function currentRoute() {
  const [path, query] = location.hash.slice(1).split("?");
  const [, dialect, namespace, name, tab] = path.split("/").map(decoded);
  const workload = name ? { dialect, namespace, name } : null;
  return { workload, tab: tab ?? "", query: new URLSearchParams(query) };
}

/** @param {string} segment */
function decoded(segment) {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}

/**
 * @param {Named} workload
 * @param {string} [tab]
 * @param {Record<string, string>} [query]
 */
export function linkTo({ dialect, namespace, name }, tab, query) {
  return `#/${dialect}/${namespace}/${name}${tab ? `/${tab}` : ""}${query ? `?${new URLSearchParams(query)}` : ""}`;
}

/**
 * Makes no new entry in the browser's history. An empty value is left out.
 * @param {URLSearchParams} query
 * @param {Record<string, string>} changes
 */
export function changeQuery(query, changes) {
  for (const [name, value] of Object.entries(changes)) {
    if (value) query.set(name, value);
    else query.delete(name);
  }
  const path = location.hash.split("?")[0] || "#/";
  history.replaceState(null, "", query.size ? `${path}?${query}` : path);
}
