//! What hearth puts on a cluster and keeps there: manifests, certificates, the webhook and the lease.
