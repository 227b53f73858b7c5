// The three charts of a subject: its rate, its errors and its percentiles, with incidents, releases and silence marked.

import { linkWith } from '../lib/address.js';
import { Plot } from '../lib/chart.js';
import { element, figure, fill } from '../lib/dom.js';
import * as format from '../lib/format.js';
import { COSTLY, group, panel } from '../lib/panel.js';
import { join, raw, sql } from '../lib/sql.js';
import { KIND_NAMES, incidentsIn } from './incidents.js';
import { EVERYTHING, TIMERS } from './subjects.js';

/**
 * @import { Mark } from '../lib/chart.js'
 * @import { Row } from '../lib/client.js'
 * @import { Context } from '../lib/panel.js'
 * @import { Period } from '../lib/period.js'
 * @import { Sql } from '../lib/sql.js'
 * @import { Subject } from './subjects.js'
 */

/**
 * @param {Subject} subject
 * @param {Context} context
 * @returns {Record<string, Sql>}
 */
function measures({ source }, { period: { width }, server }) {
  const percentile = (/** @type {number} */ p) => sql`PERCENTILE(${source.histogram}, ${p})`;
  return {
    // A step knows how much of it has passed. Of a wider point, only the last can be unfinished.
    rate:
      width === server.step
        ? sql`SUM(${source.rate})`
        : sql`1e0 * SUM(${source.count}) / LEAST(${width}, UNIX_TIMESTAMP(NOW(3)) - UNIX_TIMESTAMP(MIN(time)) DIV ${width} * ${width})`,
    errors: sql`1e0 * SUM(error_count) / SUM(req_count)`,
    p50: percentile(50),
    p95: percentile(95),
    p99: percentile(99),
  };
}

/**
 * @param {Subject} subject
 * @param {Context} context
 * @param {string[]} [names] Of the measures; by default all.
 */
function pointsOf(subject, context, names) {
  const { period, server } = context;
  const columns = Object.entries(measures(subject, context)).filter(([name]) => names?.includes(name) ?? true);
  return sql`
    SELECT FROM_UNIXTIME(UNIX_TIMESTAMP(time) DIV ${period.width} * ${period.width}) AS time,
           ${join(
             columns.map(([name, measure]) => sql`${measure} AS ${raw(name)}`),
             ',\n       ',
           )}
    FROM ${subject.timeline}
    WHERE ${period.where}${subject.filter(server, false)}
    GROUP BY 1 ORDER BY 1`;
}

/**
 * @param {Subject} subject
 * @param {Context} context
 */
function totalsOf(subject, context) {
  const { errors, p50, p95, p99 } = measures(subject, context);
  return sql`
    SELECT IFNULL(SUM(${subject.source.count}), 0) AS events, IFNULL(SUM(error_count), 0) AS failed, ${errors} AS errors,
           ${p50} AS p50, ${p95} AS p95, ${p99} AS p99
    FROM ${subject.timeline} WHERE ${context.period.where}${subject.filter(context.server, false)}`;
}

/**
 * A release is a value of a tag with one of the usual names, that was first seen after the period's first step.
 * @param {Period} period
 */
const releasesIn = (period) => sql`
  WITH seen AS (SELECT tag_value, MIN(time) AS time FROM timeline_by_tag
                WHERE ${period.where} AND tag_name IN ('release', 'version', 'deploy', 'build', 'revision', 'commit')
                GROUP BY tag_name, BINARY tag_value)
  SELECT tag_value, time FROM seen WHERE time > (SELECT MIN(time) FROM seen) + INTERVAL ${period.width} SECOND
  ORDER BY time DESC LIMIT 30`;

/**
 * Where each point of the period begins. One that has only just begun is left out, since its rate is noise.
 * @param {Period} period
 */
function timesOf({ known, to, width }) {
  const first = Math.floor(known / width) * width;
  const count = Math.ceil((to - first - Math.min(width / 2, 3)) / width);
  return Array.from({ length: known < to ? Math.max(1, count) : 0 }, (_, i) => first + i * width);
}

/**
 * @param {number[]} times Those without traffic.
 * @param {number} width
 */
function silences(times, width) {
  /** @type {Mark[]} */
  const marks = [];
  for (const time of times) {
    const last = marks.at(-1);
    if (last?.to === time) last.to += width;
    else marks.push({ kind: 'silence', from: time, to: time + width, label: 'No traffic' });
  }
  return marks.filter(({ from, to }) => to - from > 2 * width); // A rare page's single empty steps are no outage.
}

/**
 * @param {Subject} subject
 * @param {(incident: Row) => boolean} concerns Which incidents to mark.
 */
export function traffic(subject, concerns) {
  /**
   * @param {string} title
   * @param {Record<string, string>} colors By the name of each measure.
   * @param {format.Format} unit
   * @param {(totals: Row, period: Period) => Node[]} summary
   */
  function chart(title, colors, unit, summary) {
    const figures = element('div', 'figures');
    const plot = new Plot(title);
    return panel({
      title,
      body: [figures, plot.element],
      renewal: subject === EVERYTHING ? COSTLY / 12 : COSTLY / 4,
      statement: (context) => pointsOf(subject, context),
      shownStatement: (context) => pointsOf(subject, context, Object.keys(colors)),
      async draw(rows, context) {
        const { period, run, server } = context;
        const [totals, incidents, releases] = await Promise.all(
          [totalsOf(subject, context), incidentsIn(period), releasesIn(period)].map(run),
        );
        fill(figures, ...summary(totals.rows[0], period));
        const points = new Map(rows.map((row) => [row.time, row]));
        const times = timesOf(period);
        plot.drawLines(
          {
            from: period.from,
            to: period.to,
            width: period.width,
            times,
            unit,
            series: Object.entries(colors).map(([label, color]) => ({
              label,
              color,
              values: times.map((time) => points.get(time)?.[label] ?? (label === 'rate' ? 0 : null)),
            })),
            marks: [
              ...silences(
                times.filter((time) => !points.has(time)),
                period.width,
              ),
              ...incidents.rows
                .filter(concerns)
                .map(
                  (row) =>
                    /** @type {Mark} */ ({
                      kind: 'incident',
                      from: row.started,
                      to: row.ended ?? server.now,
                      label: `Incident: ${KIND_NAMES[row.kind]}`,
                    }),
                ),
              ...releases.rows
                .toReversed()
                .map(
                  (row) =>
                    /** @type {Mark} */ ({ kind: 'release', from: row.time, to: row.time + 1, label: row.tag_value }),
                ),
            ],
            zoom: (from, to) => {
              location.hash = linkWith({ period: null, from: Math.floor(from), to: Math.ceil(to) });
            },
          },
          context.signal,
        );
      },
    });
  }

  return group(
    'grid thirds',
    chart(subject.source.events, { rate: 'blue' }, format.rate, ({ events }, period) => [
      figure('average', format.rate(events / period.seconds)),
      figure('in all', format.count(events), 'minor'),
    ]),
    chart(subject.source === TIMERS ? 'Errors of its callers' : 'Errors', { errors: 'red' }, format.share, (totals) => [
      figure('status 5xx', format.share(totals.errors)),
      figure('failed', format.count(totals.failed), 'minor'),
    ]),
    chart(subject.source.time, { p50: 'teal', p95: 'violet', p99: 'amber' }, format.duration, ({ p50, p95, p99 }) => [
      figure('p50', format.duration(p50), 'key teal'),
      figure('p95', format.duration(p95), 'key violet'),
      figure('p99', format.duration(p99), 'key amber'),
    ]),
  );
}
