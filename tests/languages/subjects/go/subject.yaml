image: ghcr.io/fission/go-env
builder: ghcr.io/fission/go-builder
entrypoint: Handle
wrongEntrypoint: Absent
file: main.go
hasIdOnlyAlone: [out]
fault: {append: "var broken int = missing", message: "undefined: missing"}
cluster: true
