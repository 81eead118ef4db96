image: ghcr.io/fission/jvm-env
builder: ghcr.io/fission/jvm-builder
environment: {keeparchive: true}
entrypoint: example.Subject
wrongEntrypoint: example.Absent
file: Subject.java
fault: {append: "class Broken { int broken = missing; }", message: cannot find symbol}
cluster: true
