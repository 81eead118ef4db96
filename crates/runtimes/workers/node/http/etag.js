"use strict";

// The weak ETag that Express gives a body: its length and SHA-1.

/** Loading `node:crypto` would add a tenth to a cold start, and for a short body it is no faster. */
const MAX_SHORT_BYTES = 256;
const BASE64 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
const DIGEST_CHARACTERS = 27;

const schedule = new Int32Array(80);
const INITIAL_STATE = Int32Array.of(0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476, 0xc3d2e1f0, 0);
/** Five words of digest, and zeros for the last base64 character to run into. */
const state = new Int32Array(6);
const characters = new Array(DIGEST_CHARACTERS).fill(0);

/** @type {typeof import("node:crypto") | undefined} */
let crypto;

/** @param {Buffer} body */
function etagOf(body) {
  return `W/"${body.length.toString(16)}-${body.length <= MAX_SHORT_BYTES ? shortDigest(body) : longDigest(body)}"`;
}

/** @param {Buffer} body */
function longDigest(body) {
  crypto ??= require("node:crypto");
  const digest = crypto.hash?.("sha1", body, "base64") ?? crypto.createHash("sha1").update(body).digest("base64");
  return digest.slice(0, DIGEST_CHARACTERS);
}

/**
 * SHA-1 as in FIPS 180-4.
 *
 * @param {Buffer} body
 */
function shortDigest(body) {
  const { length } = body;
  for (let word = 0; word < 5; word++) state[word] = INITIAL_STATE[word];
  for (let block = 0; block <= length + 8; block += 64) {
    for (let word = 0; word < 16; word++) schedule[word] = 0;
    for (let at = block; at <= length && at < block + 64; at++) {
      schedule[(at >> 2) & 15] |= (at < length ? body[at] : 0x80) << (24 - 8 * (at & 3));
    }
    if (block + 64 > length + 8) schedule[15] = length * 8;
    compress();
  }
  for (let index = 0; index < DIGEST_CHARACTERS; index++) {
    const word = (index * 6) >> 5;
    const shift = (index * 6) & 31;
    const bits = (state[word] << shift) | (shift > 26 ? state[word + 1] >>> (32 - shift) : 0);
    characters[index] = BASE64.charCodeAt(bits >>> 26);
  }
  return String.fromCharCode(...characters);
}

/** Folds the block at the start of `schedule` into `state`. */
function compress() {
  for (let round = 16; round < 80; round++) {
    const mixed = schedule[round - 3] ^ schedule[round - 8] ^ schedule[round - 14] ^ schedule[round - 16];
    schedule[round] = (mixed << 1) | (mixed >>> 31);
  }
  let a = state[0];
  let b = state[1];
  let c = state[2];
  let d = state[3];
  let e = state[4];
  for (let round = 0; round < 80; round++) {
    let term;
    if (round < 20) term = (((b & c) | (~b & d)) + 0x5a827999) | 0;
    else if (round < 40) term = ((b ^ c ^ d) + 0x6ed9eba1) | 0;
    else if (round < 60) term = (((b & c) | (b & d) | (c & d)) + (0x8f1bbcdc | 0)) | 0;
    else term = ((b ^ c ^ d) + (0xca62c1d6 | 0)) | 0;
    const next = (((a << 5) | (a >>> 27)) + term + e + schedule[round]) | 0;
    e = d;
    d = c;
    c = (b << 30) | (b >>> 2);
    b = a;
    a = next;
  }
  state[0] += a;
  state[1] += b;
  state[2] += c;
  state[3] += d;
  state[4] += e;
}

module.exports = { etagOf };
