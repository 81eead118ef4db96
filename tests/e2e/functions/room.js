// A WebSocket handler that does what each message asks, or else echoes it. room.py is its twin.

const { randomUUID } = require("node:crypto");
const { promisify } = require("node:util");
const { WebSocket } = require("ws");

const VERSION = "first";
const INSTANCE = randomUUID();
const MEBIBYTE = 1 << 20;

module.exports = async (ws, clients) => {
  if (!(ws instanceof WebSocket && clients.has(ws))) throw new Error("these are not the real objects");
  const send = promisify(ws.send.bind(ws));
  const commands = new Map(
    Object.entries({
      all: (text) => clients.forEach((client) => client.send(text)),
      count: () => ws.send(String(clients.size)),
      close: (code) => ws.close(Number(code)),
      throw() {
        throw new Error("a private particular");
      },
      exit: () => process.exit(7),
      block(seconds) {
        ws.send("blocking");
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, seconds * 1000);
      },
      async download(mebibytes) {
        for (let number = 0; number < Number(mebibytes); number++) {
          console.log(`producing ${number}`);
          await send(Buffer.alloc(MEBIBYTE, number % 256));
        }
      },
    }),
  );
  ws.send(`${VERSION} ${INSTANCE}`);
  ws.on("message", (data, binary) => {
    const [command, argument] = binary ? [] : String(data).split(" ");
    if (commands.has(command)) {
      commands.get(command)(argument);
    } else {
      // Echoes no faster than the caller reads.
      ws.pause();
      ws.send(data, { binary }, () => ws.resume());
    }
  });
  ws.on("close", (code) => console.log(`closed with ${code}`));
};
