// What the API sends. The Rust types of the same names say what each field means.

export interface ObjectRef {
  resource: string;
  namespace: string;
  name: string;
}

export interface Named {
  dialect: string;
  namespace: string;
  name: string;
}

export interface Summary extends Named {
  kind: string;
  language: string | null;
  image?: string;
  ready: boolean;
  reason: string;
  message: string;
  instances: number;
  inFlight: number;
  waiting: number;
  requests: number;
  coldStarts: number;
  urls: string[];
}

export interface Listed extends Summary {
  targets: ObjectRef[];
  failed: boolean;
}

export interface RouteDescription {
  name: string;
  url: string;
  isPrefix: boolean;
  methods: string;
  problem: string | null;
}

export interface TriggerSummary {
  name: string;
  kind: string;
  source: string | null;
  ready: boolean;
  reason: string;
  message: string;
  connected: boolean | null;
  lastRunTime: string | null;
  lastRunResult: string | null;
  nextRunTime: string | null;
  lastError: string | null;
  recordedFailures: number;
}

/** The optional fields are those of a function alone, or of a Service alone. */
export interface Described {
  summary: Summary;
  targets: ObjectRef[];
  failed: boolean;
  settings: [string, string][];
  lastFailure: string | null;
  routes?: RouteDescription[];
  eventTriggers?: TriggerSummary[];
  address?: string | null;
  traffic?: { revision: string; tag: [string, string] | null }[];
  domains?: [string, string | null][];
}

export interface Series {
  step: number;
  times: number[];
  rate: number[];
  errors: number[];
  p50: (number | null)[];
  p99: (number | null)[];
  windowP50?: number | null;
  windowP99?: number | null;
  instances: number[];
  coldStarts: number[];
}

export interface Activity {
  rate: number[];
  errors: number[];
  p50: number | null;
  p99: number | null;
  coldStarts: number;
}

export interface Overview {
  targets: (Activity & { name: ObjectRef })[];
}

/** A stored build log has only the text. */
export interface LogLine {
  time?: string;
  instance?: string;
  request?: string;
  text: string;
}

export interface Version {
  id: string;
  revision: string | null;
  created: string;
  percent: number;
  current: boolean;
  code: string;
  change: string;
  tags: { name: string; url: string }[];
  problem: string | null;
}

export interface History {
  canSplit: boolean;
  note: string | null;
  canary: { state: string; message: string } | null;
  versions: Version[];
}

export interface Changed {
  history: History;
  warnings: string[];
}

export interface Answer {
  status: number;
  statusText: string | null;
  reason: string | null;
  request: string | null;
  headers: [string, string][];
  body: string | null;
  bytes: number;
  milliseconds: number;
  warnings: string[];
}

export interface Declared {
  kind: string;
  name: string;
  yaml: string;
}

/** What a tab of a workload's page is given. */
export interface TabContext {
  workload: Named;
  query: URLSearchParams;
  /** Aborts when the tab is left. */
  signal: AbortSignal;
  /** Calls `listener` with the present description, and with each later one. */
  watch(listener: (described: Described) => void): void;
}
