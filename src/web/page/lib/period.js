// The time that a view shows, by the daemon's clock and in its steps. All times are seconds since 1970.

import { Sql, sql } from './sql.js';

/**
 * @import { Row } from './client.js'
 * @typedef {object} Server
 * @property {number} now
 * @property {number} step
 * @property {number} history How long steps are kept before they merge into coarse ones.
 * @property {number} coarseStep
 * @property {number | null} since When the timelines begin; null if they are empty.
 * @property {string[]} timerTags Those that key timeline_by_timer; none if a timer's whole tag set does.
 */

/** @type {Map<string, number>} */
export const PERIODS = new Map([
  ['5m', 300],
  ['15m', 900],
  ['1h', 3600],
  ['6h', 21600],
  ['24h', 86400],
]);
const DEFAULT_PERIOD = '15m';
const POINTS_MAX = 400;

export const SERVER_STATEMENT = sql`
  SELECT NOW(3) AS now, @@pinba_timeline_step AS step, @@pinba_timeline_history AS history,
         @@pinba_timeline_coarse_step AS coarse_step, @@pinba_timeline_timer_tags AS timer_tags, time, step_seconds
  FROM (SELECT 1) AS always LEFT JOIN (SELECT time, step_seconds FROM timeline ORDER BY time LIMIT 1) AS oldest ON TRUE`;

/**
 * @param {Row} row Of SERVER_STATEMENT.
 * @returns {Server}
 */
export function toServer({
  now,
  step,
  history,
  coarse_step: coarseStep,
  timer_tags: tags,
  time,
  step_seconds: counted,
}) {
  // The first step counts only its last part.
  const since = time === null ? null : Math.min(now, time + (counted > step ? coarseStep : step)) - counted;
  return { now, step, history, coarseStep, since, timerTags: (tags ?? '').split(/, */).filter(Boolean) };
}

/**
 * What an address asks for: the name of a period that ends now, or two times.
 * @param {URLSearchParams} parameters
 * @returns {string | [number, number]}
 */
export function askedPeriod(parameters) {
  const [from, to] = [Number(parameters.get('from')), Number(parameters.get('to'))];
  if (from > 0 && from < to && to < 1e10) return [from, to];
  const name = parameters.get('period') ?? '';
  return PERIODS.has(name) ? name : DEFAULT_PERIOD;
}

/**
 * @param {number} from
 * @param {number} to
 */
export const between = (from, to) => sql`time >= FROM_UNIXTIME(${from}) AND time < FROM_UNIXTIME(${to})`;

/** Whole steps, since a timeline cannot be cut inside one. */
export class Period {
  /**
   * @param {string | [number, number]} asked
   * @param {Server} server
   */
  constructor(asked, { now, step, history, coarseStep, since }) {
    const live = typeof asked === 'string';
    const [from, to] = live ? [now - Number(PERIODS.get(asked)), now] : asked;
    const grain = now - from < history + 1 ? step : coarseStep;

    /** The seconds in one point of a chart. */
    this.width = grain * Math.ceil((to - from) / grain / POINTS_MAX);
    this.from = (live && to - from > this.width ? Math.ceil : Math.floor)(from / this.width) * this.width;
    const end = Math.ceil(to / this.width) * this.width;
    this.to = Math.max(this.from, Math.min(end, now));
    /** Where the daemon's knowledge begins, within the period. */
    this.known = Math.min(this.to, Math.max(this.from, since ?? now));
    /** What to divide a count by, for a rate. */
    this.seconds = this.to - this.known;

    const { request } = between(this.from, end).text;
    const cli = live ? `time >= NOW() - INTERVAL ${Math.round(to - from) / 60} MINUTE` : request;
    /** The condition on `time`. */
    this.where = new Sql({ request, cli, grafana: '$__timeFilter(time)' });
  }
}
