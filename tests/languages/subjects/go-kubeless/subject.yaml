runtime: go1.14
entrypoint: main.Handle
wrongEntrypoint: main.Absent
file: main.go
hasIdOnlyAlone: [out]
fault: {append: "var broken int = missing", message: "undefined: missing"}
cluster: true
