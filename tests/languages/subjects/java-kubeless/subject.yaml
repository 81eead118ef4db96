runtime: java11
entrypoint: Subject.handle
wrongEntrypoint: Subject.absent
file: Subject.java
fault: {append: "class Broken { int broken = missing; }", message: cannot find symbol}
cluster: true
instead:
  json: {why: A handler can set no header., headers: {}}
  binary: {why: Data is a String., body: "\0\x01\r\n\x7f\uFFFD\uFFFD\uFFFD\n"}
  method: {why: A handler sees no request., body: ""}
  header: {why: A handler sees no request., body: "", headers: {}}
  query: {why: A handler sees no request., body: ""}
  path: {why: A handler sees no request., body: ""}
  status: {why: A handler can only return a string., status: 200}
