//! Instances and builds as pods, and the hub that gateways and agents connect to.
