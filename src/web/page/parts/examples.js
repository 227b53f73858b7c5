// Single requests, each of which opens to its timers.

import { element, fill, name, pairs } from '../lib/dom.js';
import * as format from '../lib/format.js';
import { COSTLY, panel } from '../lib/panel.js';
import { sql } from '../lib/sql.js';
import { withBar } from './rankings.js';

/**
 * @import { Row } from '../lib/client.js'
 * @import { Context } from '../lib/panel.js'
 */

const EXAMPLES = 8;

/**
 * @param {{ tags: string, hit_count: number, value: number }[]} timers
 * @param {number} requestSeconds
 */
function timerList(timers, requestSeconds) {
  return element(
    'ul',
    'timers',
    ...timers.map((timer) =>
      element(
        'li',
        {},
        pairs(timer.tags),
        element('span', 'faint', `${format.count(timer.hit_count)} ×`),
        withBar(format.duration(timer.value), timer.value / requestSeconds),
      ),
    ),
  );
}

/**
 * @param {Row} request
 * @param {Context} context
 */
function example(request, { run }) {
  const timers = element('div', 'faint', 'Loading…');
  async function load() {
    try {
      const { rows } = await run(
        sql`SELECT tags, hit_count, value FROM timer_samples WHERE request_id = ${Number(request.id)} ORDER BY value DESC`,
      );
      timers.replaceWith(
        rows.length
          ? timerList(/** @type {any[]} */ (rows), request.req_time)
          : element('div', 'faint', 'It has no timers, or has since left the sample.'),
      );
    } catch (error) {
      fill(timers, element('span', 'bad', `Its timers could not be read: ${/** @type {Error} */ (error).message}`));
    }
  }
  const details = element(
    'details',
    {},
    element(
      'summary',
      {},
      element('span', 'faint', format.moment(request.time)),
      element('span', 'what', name(request.script_name), ' ', element('span', 'faint', name(request.hostname))),
      element('span', request.status >= 500 ? 'bad' : 'faint', String(request.status)),
      element('b', {}, format.duration(request.req_time)),
    ),
    element(
      'div',
      'opened',
      element(
        'p',
        'chips',
        ...[request.server_name, ...request.tags.split(',')].filter(Boolean).map((text) => name(text)),
      ),
      timers,
    ),
  );
  details.addEventListener('toggle', load, { once: true });
  return details;
}

/**
 * @param {import('./subjects.js').Subject} subject
 * @param {'slow' | 'failed'} which
 */
export function examples({ source, filter }, which) {
  const list = element('div', 'examples');
  /** @type {Map<number, HTMLDetailsElement>} */
  let shown = new Map();
  return panel({
    title: which === 'slow' ? 'Slowest examples' : 'Latest failures',
    empty: which === 'slow' ? 'No samples in this period.' : 'No sampled request failed in this period.',
    sampled: true,
    renewal: COSTLY,
    body: [list],
    statement: ({ period, server }) => sql`
      SELECT ${source.requestId} AS id, time, script_name, hostname, server_name, status, req_time, ${source.requestTags} AS tags
      FROM ${source.samples} WHERE ${period.where}${filter(server, true)}${which === 'slow' ? sql`` : sql` AND status >= 500`}
      ORDER BY ${which === 'slow' ? source.total : sql`time`} DESC LIMIT ${EXAMPLES}`,
    draw(rows, context) {
      const beingRead = [...shown].filter(([, details]) => details.open);
      shown = new Map(rows.map((row) => [row.id, shown.get(row.id) ?? example(row, context)]));
      for (const [id, details] of beingRead) shown.set(id, details);
      fill(list, ...shown.values());
    },
  });
}
