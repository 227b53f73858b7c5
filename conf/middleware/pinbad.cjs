// Reports each request of a Node server to pinbad, which needs access_log_port = 30003.
//
//   app.use(require('./pinbad.cjs')());                 // Express or Connect; or call it from an http handler.
//
//   response.pinbad.route = '/cart';                    // In a handler. Both are optional.
//   await response.pinbad.timer({ group: 'db' }, () => db.query(sql));
'use strict';

const sender = require('node:dgram').createSocket('udp4').unref();
const host = require('node:os').hostname();

/** @param {number} began */
const secondsSince = (began) => (performance.now() - began) / 1000;

/** @returns {(request: any, response: any, next?: () => void) => void} */
module.exports = (port = 30003, address = '127.0.0.1') => (request, response, next) => {
  const began = performance.now();
  /** @type {object[]} */
  const timers = [];
  const line = { host, uri: request.url, method: request.method, schema: request.socket.encrypted ? 'https' : 'http', timers };
  /** @type {<T>(tags: Record<string, string>, work: () => T) => Promise<T>} */
  const timer = async (tags, work) => {
    const start = performance.now();
    try {
      return await work();
    } finally {
      timers.push({ tags, time: secondsSince(start) });
    }
  };
  response.pinbad = Object.assign(line, { timer });
  response.once('close', () => {
    const status = response.writableEnded ? response.statusCode : 499; // 499: the visitor left.
    // The callback takes any error: statistics must never fail a request.
    sender.send(JSON.stringify({ ...line, status, time: secondsSince(began) }), port, address, () => {});
  });
  next?.();
};
