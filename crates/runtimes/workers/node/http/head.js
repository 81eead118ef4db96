"use strict";

// From a head as HTTP/1.1 writes it to one as frames carry it.

/**
 * @param {string} header An HTTP/1.1 head, whose names and values have been checked.
 * @param {number} start Where its fields begin.
 */
function toFrameHead(header, start) {
  let head = "";
  for (let at = start; at < header.length - 2; ) {
    const colon = header.indexOf(":", at);
    const end = header.indexOf("\r", colon);
    head += `${at === start ? "" : "\n"}${header.slice(at, colon)}\n${header.slice(colon + 2, end)}`;
    at = end + 2;
  }
  return head;
}

module.exports = { toFrameHead };
