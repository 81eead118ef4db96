//! A cluster's gateway: follows the controller, shares workloads with its peers and claims pods.
