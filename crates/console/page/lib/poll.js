// Keeps data fresh while someone is looking.

/** A slow answer is asked for less often, so that an open tab never keeps the server busy. */
const REST_PER_WORK = 8;

/**
 * Runs `refresh` until `signal` aborts, and not while the tab is hidden.
 * @param {AbortSignal} signal
 * @param {number} milliseconds
 * @param {() => Promise<void>} refresh
 * @param {(error: unknown) => void} report Gets `null` after a success.
 * @param {number} [maxRest]
 */
export async function poll(signal, milliseconds, refresh, report, maxRest = 15_000) {
  while (!signal.aborted) {
    const start = performance.now();
    const error = await refresh().then(
      () => null,
      (error) => error,
    );
    if (signal.aborted) return;
    report(error);
    await sleep(Math.max(milliseconds, Math.min(maxRest, (performance.now() - start) * REST_PER_WORK)));
    await visible();
  }
}

/** @param {number} milliseconds */
export function sleep(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

export async function visible() {
  while (document.hidden) {
    await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
  }
}

/**
 * Returns a source of signals, each of which aborts the one before it.
 * @param {AbortSignal} [parent]
 */
export function turns(parent) {
  let turn = new AbortController();
  parent?.addEventListener("abort", () => turn.abort());
  return () => {
    turn.abort();
    turn = new AbortController();
    if (parent?.aborted) turn.abort();
    return turn.signal;
  };
}
