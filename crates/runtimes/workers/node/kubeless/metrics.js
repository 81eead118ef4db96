"use strict";

// The counts that Kubeless's server keeps for /metrics. Loading prom-client would outlast a whole cold start.

/** Prometheus's default buckets, in seconds. */
const BOUNDS = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, Infinity];
/** A caller can make up methods, and each would be a series. */
const METHODS = new Set(["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"]);

class Series {
  calls = 0;
  failures = 0;
  seconds = 0;
  /** Each call that has ended is in one of them. */
  buckets = BOUNDS.map(() => 0);

  /** @param {number} seconds */
  observe(seconds) {
    let bucket = 0;
    while (seconds > BOUNDS[bucket]) bucket++;
    this.buckets[bucket]++;
    this.seconds += seconds;
  }
}

class Metrics {
  /** @type {Map<string, Series>} */
  #byMethod = new Map();
  #module;

  /** @param {string} module */
  constructor(module) {
    this.#module = module;
  }

  /** @param {string} method */
  of(method) {
    const key = METHODS.has(method) ? method : "OTHER";
    let series = this.#byMethod.get(key);
    if (series === undefined) this.#byMethod.set(key, (series = new Series()));
    return series;
  }

  /** In Prometheus's text format. */
  render() {
    const calls = heading("function_calls_total", "counter", "Calls of the function");
    const failures = heading("function_failures_total", "counter", "Calls that threw");
    const durations = heading("function_duration_seconds", "histogram", "How long calls took");
    for (const [method, series] of this.#byMethod) {
      const label = `method=${JSON.stringify(`${this.#module}-${method}`)}`;
      calls.push(`function_calls_total{${label}} ${series.calls}`);
      failures.push(`function_failures_total{${label}} ${series.failures}`);
      let count = 0;
      for (const [at, bound] of BOUNDS.entries()) {
        count += series.buckets[at];
        const limit = bound === Infinity ? "+Inf" : bound;
        durations.push(`function_duration_seconds_bucket{le="${limit}",${label}} ${count}`);
      }
      durations.push(`function_duration_seconds_sum{${label}} ${series.seconds}`);
      durations.push(`function_duration_seconds_count{${label}} ${count}`);
    }
    return [...calls, ...failures, ...durations, ""].join("\n");
  }
}

/** @type {(name: string, type: string, help: string) => string[]} */
const heading = (name, type, help) => [`# HELP ${name} ${help}`, `# TYPE ${name} ${type}`];

module.exports = { Metrics };
