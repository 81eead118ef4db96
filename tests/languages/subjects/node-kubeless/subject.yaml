runtime: nodejs14
entrypoint: main.handle
wrongEntrypoint: main.absent
file: main.js
fault: {append: "function broken( {", message: SyntaxError}
variables: {REQ_MB_LIMIT: "4"}
instead:
  binary: {why: The event's data is a string., body: "\0\x01\r\n\x7f\uFFFD\uFFFD\uFFFD\n"}
