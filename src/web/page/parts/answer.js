// The answer to any statement, as a table or a chart.

import { current, linkWith } from '../lib/address.js';
import { Plot } from '../lib/chart.js';
import { toSeconds } from '../lib/client.js';
import { downloadCsv } from '../lib/csv.js';
import { choice, element, figure, fill } from '../lib/dom.js';
import * as format from '../lib/format.js';
import { Table } from '../lib/table.js';

/** @import { Answer, Column } from '../lib/client.js' */

const COLORS = ['blue', 'amber', 'teal', 'violet', 'red', 'pink', 'green', 'muted'];
const BARS_MAX = 100;

const isNumber = (/** @type {Column} */ { type }) => /INT|DOUBLE|DECIMAL/.test(type);
const isTime = (/** @type {Column} */ { type }) => type.startsWith('DATE');

/** @param {Answer} answer */
function asTable({ columns, rows }) {
  const table = new Table(
    columns.map((column, i) => ({
      title: column.name,
      key: String(i),
      className: isNumber(column) ? '' : 'text clipped',
      show: (value) =>
        value === null ? element('i', 'faint', 'NULL') : element('bdi', { title: value }, String(value)),
    })),
    { rowsShown: 100 },
  );
  table.show(rows);
  return table.element;
}

/**
 * With a time column, a line for each number column and each set of texts. Otherwise bars, named by the first column.
 * @param {Answer} answer
 * @param {AbortSignal} signal
 */
function asChart({ columns, rows: all }, signal) {
  const indexes = (/** @type {(column: Column) => boolean} */ test) =>
    columns.flatMap((each, i) => (test(each) ? [i] : []));
  const [time] = indexes(isTime);
  const texts = indexes((column) => !isNumber(column) && !isTime(column));
  const numbers = indexes(isNumber).slice(time === undefined && !texts.length ? 1 : 0);
  const rows = time === undefined ? all.slice(0, BARS_MAX) : all.filter((row) => row[time] !== null);
  if (!numbers.length || !rows.length) {
    return element('p', 'message', 'A chart needs rows with a time or a name, and a number.');
  }

  const nameOf = (/** @type {any[]} */ row) => (texts.length ? texts : [0]).map((i) => row[i]).join(', ');
  const toNumber = (/** @type {unknown} */ value) => (value === null || value === undefined ? null : Number(value));
  const times = time === undefined ? [] : [...new Set(rows.map((row) => toSeconds(row[time])))].sort((a, b) => a - b);
  const groups = [...Map.groupBy(rows, (row) => (times.length && texts.length ? nameOf(row) : ''))];
  const series = groups
    .slice(0, COLORS.length)
    .flatMap(([name, own]) => {
      const byTime = new Map(times.length ? own.map((row) => [toSeconds(row[time]), row]) : []);
      return numbers.map((i) => ({
        label: [name, (numbers.length > 1 || !name) && columns[i].name].filter(Boolean).join(' '),
        values: (times.length ? times.map((each) => byTime.get(each)) : own).map((row) => toNumber(row?.[i])),
      }));
    })
    .slice(0, COLORS.length)
    .map((each, i) => ({ ...each, color: COLORS[i] }));

  const plot = new Plot('the result');
  plot.element.classList.add('tall');
  if (times.length) {
    const [from, to] = [times[0], Math.max(times[0] + 1, times[times.length - 1])];
    plot.drawLines({ from, to, times, width: 0, series, unit: format.number }, signal);
  } else {
    plot.drawBars({ labels: rows.map(nameOf), series, unit: format.number }, signal);
  }
  return element(
    'div',
    {},
    element('div', 'figures', ...series.map(({ label, color }) => figure(label, '', `key ${color}`))),
    plot.element,
    groups.length * numbers.length > series.length &&
      element('p', 'more', `Only the first ${series.length} series are drawn.`),
    !times.length && all.length > rows.length && element('p', 'more', `Only the first ${rows.length} rows are drawn.`),
  );
}

/**
 * @param {Answer} answer
 * @param {string} took
 * @param {AbortSignal} signal Ends its charts.
 */
export function answerCard(answer, took, signal) {
  const body = element('div');
  const show = (/** @type {string} */ form) => fill(body, form === 'Chart' ? asChart(answer, signal) : asTable(answer));
  const initial = current().parameters.has('chart') ? 'Chart' : 'Table';
  const forms = choice(['Table', 'Chart'], initial, (form) => {
    history.replaceState(null, '', linkWith({ chart: form === 'Chart' ? 1 : null }));
    show(form);
  });
  show(initial);
  const { length } = answer.rows;
  return element(
    'section',
    { className: 'card answer', ariaLabel: 'Result' },
    element(
      'header',
      {},
      element('h2', {}, `${length.toLocaleString('en')} ${length === 1 ? 'row' : 'rows'}`),
      element('span', 'faint', took),
      element('div', 'tools', forms, element('button', { onclick: () => downloadCsv(answer) }, 'CSV')),
    ),
    element(
      'ul',
      'warnings',
      ...answer.warnings.map(({ code, message }) => element('li', {}, `Warning ${code}: ${message}`)),
    ),
    body,
  );
}
