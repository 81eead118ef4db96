image: ghcr.io/fission/node-env
builder: ghcr.io/fission/node-builder
entrypoint: main.handle
wrongEntrypoint: main.absent
file: main.js
fault: {append: "function broken( {", message: SyntaxError}
variables: {BODY_PARSER_LIMIT: 4mb}
