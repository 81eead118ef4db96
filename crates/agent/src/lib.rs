//! The one sidecar of every pod: fetcher, queue proxy, prober and log collector.
