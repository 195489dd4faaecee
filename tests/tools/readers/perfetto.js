// node perfetto.js ENGINE_DIR: Perfetto's trace_processor, as its web UI runs it. The requests of its
// RPC protocol come on stdin, and the replies go to stdout.
"use strict";
const fs = require("fs");
const path = require("path");
const vm = require("vm");

const folder = process.argv[2];
const wasm = fs.readFileSync(path.join(folder, "trace_processor.wasm"));
globalThis.self = globalThis;
globalThis.location = { href: "" };
globalThis.importScripts = () => {};
globalThis.XMLHttpRequest = class {
  response = wasm;
  open() {}
  send() {}
};
console.log = console.warn;
vm.runInThisContext(fs.readFileSync(path.join(folder, "engine_bundle.js"), "utf8"));

// The engine finishes starting in the tasks that are pending now.
setImmediate(() => {
  const replies = [];
  const port = { postMessage: (reply) => replies.push(reply) };
  self.onmessage({ data: port });
  port.onmessage({ data: new Uint8Array(fs.readFileSync(0)) });
  process.stdout.write(Buffer.concat(replies));
});
