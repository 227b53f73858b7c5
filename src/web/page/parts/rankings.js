// Tables of names, ranked by the time that they take.

import { bar, element, name, pairs } from '../lib/dom.js';
import * as format from '../lib/format.js';
import { COSTLY, panel } from '../lib/panel.js';
import { join, sql } from '../lib/sql.js';
import { Table } from '../lib/table.js';
import { BACKEND, TAG, linkToSubject } from './subjects.js';

/**
 * @import { Context } from '../lib/panel.js'
 * @import { Sql } from '../lib/sql.js'
 * @import { TableColumn } from '../lib/table.js'
 * @import { Kind, Source, Subject } from './subjects.js'
 */

const NAMES_MAX = 2000;
const TAGS_MAX = 6;
const VALUES_PER_TAG = 20;

/**
 * @param {Kind} kind
 * @returns {TableColumn}
 */
const nameColumn = (kind) => ({
  title: kind.title,
  key: 'name',
  className: 'name',
  show: (text) => (kind === BACKEND || kind === TAG ? pairs : name)(text, linkToSubject(kind, text)),
});

/**
 * @param {string} text
 * @param {number} share
 */
export const withBar = (text, share) =>
  element('span', { className: 'with-bar', title: format.share(share) }, text, bar(share));

/**
 * @param {{ title: string, kind: Kind, source: Source, sampled: boolean }} options
 * @param {(context: Context) => Sql | Promise<Sql>} statement Gives name, events, errors, p95, seconds and share.
 */
function rankingPanel({ title, kind, source, sampled }, statement) {
  const table = new Table(
    [
      nameColumn(kind),
      { title: source.events, key: 'events', className: 'extra', show: format.count },
      { title: 'Rate', key: 'rate', className: 'extra', show: format.rate },
      {
        title: 'Errors',
        key: 'errors',
        show: (share) => element('span', share >= 0.05 ? 'bad' : share ? '' : 'faint', format.share(share)),
      },
      { title: 'p95', key: 'p95', show: format.duration },
      { title: 'Total time', key: 'seconds', show: (seconds, row) => withBar(format.duration(seconds), row.share) },
    ],
    { sortedBy: 'seconds', label: title },
  );
  const limit = element(
    'p',
    { className: 'more', hidden: true },
    `Only the ${NAMES_MAX} that take most time are listed.`,
  );
  return panel({
    title,
    sampled,
    statement,
    tools: table.search,
    body: [table.element, limit],
    renewal: COSTLY,
    empty:
      {
        [BACKEND.view]: 'No timers in this period. In PHP, pinba_timer_start() makes one.',
        [TAG.view]: 'No request tags in this period. In PHP, pinba_tag_set() adds one.',
      }[kind.view] ?? 'No traffic in this period.',
    draw(rows, { period }) {
      table.show(rows.map((row) => ({ ...row, rate: row.events / period.seconds })));
      limit.hidden = rows.length < NAMES_MAX;
    },
  });
}

/**
 * Of all traffic, exactly.
 * @param {string} title
 * @param {Kind} kind
 */
export function ranking(title, kind) {
  const { source } = kind;
  return rankingPanel(
    { title, kind, source, sampled: false },
    ({ period, server }) => sql`
    SELECT BINARY ${kind.key(server, false)} AS name, SUM(${source.count}) AS events,
           1e0 * SUM(error_count) / SUM(req_count) AS errors, PERCENTILE(${source.histogram}, 95) AS p95,
           SUM(${source.seconds}) AS seconds, SUM(${source.seconds}) / SUM(SUM(${source.seconds})) OVER () AS share
    FROM ${kind.timeline} WHERE ${period.where}
    GROUP BY 1 ORDER BY seconds DESC LIMIT ${NAMES_MAX}`,
  );
}

/**
 * @param {Subject} subject
 * @param {Context} context
 * @param {Sql} key
 * @param {number} limit
 */
const sampledBy = ({ source, filter }, { period, server }, key, limit) => sql`
  SELECT BINARY ${key} AS name, SUM(${source.weight}) AS events,
         1e0 * SUM(weight * (status >= 500)) / SUM(weight) AS errors,
         PERCENTILE(${source.perEvent}, 95, ${source.weight}) AS p95, SUM(weight * ${source.total}) AS seconds,
         SUM(weight * ${source.total}) / SUM(SUM(weight * ${source.total})) OVER () AS share
  FROM ${source.samples} WHERE ${period.where}${filter(server, true)}
  GROUP BY 1 HAVING name IS NOT NULL ORDER BY seconds DESC LIMIT ${limit}`;

/**
 * Of one subject's traffic. No timeline has two keys, so it is from samples.
 * @param {Subject} subject
 * @param {Kind} kind
 */
export function breakdown(subject, kind) {
  const options = { title: `By ${kind.title.toLowerCase()}`, kind, source: subject.source, sampled: true };
  return rankingPanel(options, async (context) => {
    if (kind !== TAG) return sampledBy(subject, context, kind.key(context.server, true), NAMES_MAX);
    const { rows } = await context.run(
      sql`SELECT name FROM tags_seen WHERE kind = 'request' ORDER BY value_count = 0, value_count, name LIMIT ${TAGS_MAX}`,
    );
    const keys = rows.length
      ? rows.map((tag) => sql`CONCAT(${`${tag.name}=`}, TAG(${tag.name}))`)
      : [sql`NULLIF(tags, '')`];
    return join(
      keys.map((key) => sql`(${sampledBy(subject, context, key, VALUES_PER_TAG)})`),
      '\nUNION ALL\n',
    );
  });
}

/**
 * What an average request spends in each timer, and, under a NULL name, in all.
 * @param {Sql} where Conditions on the samples.
 * @param {Sql} key
 */
export const timePerRequest = (where, key) => sql`
  WITH total AS (SELECT SUM(weight) AS requests, SUM(weight * req_time) AS seconds FROM request_samples
                 WHERE ${where})
  SELECT BINARY ${key} AS name, 1e0 * SUM(weight * hit_count) / (SELECT requests FROM total) AS calls,
         SUM(weight * value) / (SELECT requests FROM total) AS seconds
  FROM timer_samples WHERE ${where} GROUP BY 1
  UNION ALL SELECT NULL, NULL, seconds / requests FROM total WHERE requests > 0
  ORDER BY seconds DESC LIMIT ${NAMES_MAX}`;

/**
 * Turns the row for the whole request into one for what no timer covers. Timers may overlap, and then leave nothing.
 * @param {import('../lib/client.js').Row[]} rows Of timePerRequest().
 * @returns {import('../lib/client.js').Row[]}
 */
export function withUntimed(rows) {
  const whole = rows.find((row) => row.name === null)?.seconds;
  const timed = rows.reduce((sum, row) => sum + (row.name === null ? 0 : row.seconds), 0);
  return rows.map((row) => {
    const seconds = row.name === null ? Math.max(0, whole - timed) : row.seconds;
    return { ...row, seconds, share: seconds / whole, each: row.calls ? seconds / row.calls : null };
  });
}

/** @type {TableColumn} */
export const TIMER_COLUMN = {
  ...nameColumn(BACKEND),
  show: (text) =>
    text === null ? element('span', 'faint', 'Outside any timer') : pairs(text, linkToSubject(BACKEND, text)),
};

/** @param {Subject} subject Of requests. */
export function whereTimeGoes({ filter }) {
  const table = new Table(
    [
      TIMER_COLUMN,
      { title: 'Calls', key: 'calls', show: format.number },
      { title: 'Each', key: 'each', className: 'extra', show: format.duration },
      { title: 'Per request', key: 'seconds', show: (seconds, row) => withBar(format.duration(seconds), row.share) },
    ],
    { sortedBy: 'seconds', rowsShown: 7 },
  );
  return panel({
    title: 'Where its time goes',
    sampled: true,
    renewal: COSTLY,
    body: [table.element],
    empty: 'No samples in this period.',
    statement: ({ period, server }) =>
      timePerRequest(sql`${period.where}${filter(server, true)}`, BACKEND.key(server, true)),
    draw: (rows) => table.show(withUntimed(rows)),
  });
}
