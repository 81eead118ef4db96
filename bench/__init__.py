"""hearth's benchmark, run by `scripts/bench`.

Each module of `measures` drives a `server` and its `contenders`, and returns `results` for the `report`.
`functions` holds what is deployed to hearth, and `baselines` the same logic for the other servers.
"""
