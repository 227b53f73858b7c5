// Usage: node.cjs PORT LOG_PORT
'use strict';

const { setTimeout: sleep } = require('node:timers/promises');
const report = require('../../../conf/middleware/pinbad.cjs')(Number(process.argv[3]));

/** @type {(request: any, response: any) => Promise<void>} */
async function application(request, response) {
  if (request.url.startsWith('/cart')) {
    response.pinbad.route = '/cart';
    await response.pinbad.timer({ group: 'db' }, () => sleep(30));
  }
  response.statusCode = { '/fail': 500, '/missing': 404 }[request.url] ?? 200;
  response.end('ok');
}

require('node:http')
  .createServer((request, response) => report(request, response, () => application(request, response)))
  .listen(Number(process.argv[2]), '127.0.0.1');
