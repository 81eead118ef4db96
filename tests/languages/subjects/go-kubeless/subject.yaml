runtime: go1.14
entrypoint: main.Handle
wrongEntrypoint: main.Absent
file: main.go
fault: {append: "var broken int = missing", message: "undefined: missing"}
cluster: true
