// Usage: node chdb_server.js PORT DIRECTORY
// Serves chDB on loopback as ClickHouse's HTTP interface would: a statement in the body, or an INSERT in the address
// with its gzipped rows in the body.
'use strict';

const fs = require('node:fs');
const http = require('node:http');
const { buffer } = require('node:stream/consumers');
const { Session } = require('chdb');

const [port, directory] = process.argv.slice(2);
const session = new Session(`${directory}/data`);
session.query('SET output_format_json_quote_64bit_integers = 0');

function execute(statement, body) {
  if (!statement?.startsWith('INSERT')) return session.query(statement ?? body.toString(), 'TabSeparated');
  const file = `${directory}/rows${body.length > 0 ? '.gz' : ''}`;
  fs.writeFileSync(file, body);
  return session.query(statement.replace(' FORMAT ', ` FROM INFILE '${file}' FORMAT `), 'TabSeparated');
}

http.createServer(async (request, response) => {
  const statement = new URL(request.url, 'http://localhost').searchParams.get('query');
  try {
    response.end(execute(statement, await buffer(request)));
  } catch (error) {
    response.writeHead(/UNKNOWN_(TABLE|DATABASE)/.test(error.message) ? 404 : 400).end(error.message);
  }
}).listen(port, '127.0.0.1');
