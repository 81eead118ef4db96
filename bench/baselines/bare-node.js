"use strict";

// The least that a new Node.js process can do to answer one request: it does not even load node:http.
const net = require("node:net");

net
  .createServer((socket) => {
    socket.once("data", (head) => {
      const body = "hello " + /^x-name: (.*)$/im.exec(head.toString())[1];
      socket.end(`HTTP/1.1 200 OK\r\nContent-Length: ${body.length}\r\n\r\n${body}`);
    });
  })
  .listen(Number(process.env.PORT), "127.0.0.1");
