// @ts-check
// Makes Node work with the proxy. Above all it sends `fetch` there on versions that ignore NODE_USE_ENV_PROXY.
"use strict";

/** @typedef {{ hostname: string, port: string, protocol: string, servername?: string }} Origin */
/** @typedef {(error: Error | null, socket?: import("node:net").Socket) => void} Connected */

/**
 * @param {Origin} origin
 * @param {Connected} done
 */
function connect(origin, done) {
  const net = require("node:net");
  const secure = origin.protocol === "https:";
  const host = origin.hostname.replace(/^\[|\]$/g, "");
  const port = Number(origin.port) || (secure ? 443 : 80);

  /** @param {import("node:net").Socket} socket */
  const connected = (socket) => {
    if (!secure) return done(null, socket);
    const servername = net.isIP(host) ? undefined : host;
    const tls = require("node:tls").connect({ socket, host, servername });
    tls.once("secureConnect", () => done(null, tls.off("error", done))).once("error", done);
  };

  const proxy = process.env.HTTPS_PROXY;
  if (!proxy || (process.env.NO_PROXY ?? "").split(",").includes(host)) {
    const socket = net.connect({ host, port });
    socket.once("connect", () => connected(socket.off("error", done))).once("error", done);
    return;
  }
  const path = `${net.isIPv6(host) ? `[${host}]` : host}:${port}`;
  require("node:http")
    .request(proxy, { method: "CONNECT", path, agent: false })
    .once("connect", (reply, socket) => {
      if (reply.statusCode === 200) return connected(socket);
      socket.destroy();
      done(new Error(reply.statusMessage));
    })
    .once("error", done)
    .end();
}

// Node 22 would warn at every start that NODE_USE_ENV_PROXY is experimental.
if (/^2[23]\./.test(process.versions.node)) {
  const printers = process.listeners("warning");
  process.removeAllListeners("warning").on("warning", (warning) => {
    if (Reflect.get(warning, "code") !== "UNDICI-EHPA") printers.forEach((print) => print(warning));
  });
  // A worker warns before it loads this file, and does so through its parent.
  process.on("worker", ({ stderr }) => {
    const push = stderr.push.bind(stderr);
    stderr.push = (chunk, encoding) => push(String(chunk).includes("[UNDICI-EHPA]") ? "" : chunk, encoding);
  });
}

// Node 22.24 drops a tunnel whose TLS handshake is answered before its request has the socket, taking
// that for stray data. A proxy as near as this one often wins that race.
if (parseInt(process.versions.node) >= 22) {
  require("node:diagnostics_channel").subscribe("http.client.request.created", (message) => {
    const { request } = /** @type {{ request: any }} */ (message);
    const { onSocket } = request;
    request.onSocket = (/** @type {any} */ socket, /** @type {unknown[]} */ ...rest) => {
      const handle = socket?.secureConnecting && socket._handle;
      if (handle?.hasPendingRead) {
        handle.hasPendingRead = () => false;
        socket.once("secureConnect", () => delete handle.hasPendingRead);
      }
      return onSocket.call(request, socket, ...rest);
    };
  });
}

const nativeFetch = globalThis.fetch;
if (nativeFetch && !process.allowedNodeEnvironmentFlags.has("--use-env-proxy")) {
  const dispatcher = Symbol.for("undici.globalDispatcher.1");
  let prepared = false;
  globalThis.fetch = function fetch(input, init) {
    if (!prepared) {
      prepared = true;
      // Naming a class of the HTTP client loads it, which is too slow to do at every start.
      void globalThis.Headers;
      const Agent = Reflect.get(globalThis, dispatcher)?.constructor;
      if (Agent?.name === "Agent") Reflect.set(globalThis, dispatcher, new Agent({ connect }));
    }
    return nativeFetch(input, init);
  };
}
