// What the page can rank and open, and where the daemon keeps each.

import { linkTo } from '../lib/address.js';
import { identifier, join, raw, sql } from '../lib/sql.js';

/**
 * @import { Server } from '../lib/period.js'
 * @import { Sql } from '../lib/sql.js'
 *
 * @typedef {object} Source Requests or timers: the columns that say the same of each.
 * @property {string} events
 * @property {string} time What `perEvent` is called.
 * @property {Sql} count Of a timeline, as are the next three.
 * @property {Sql} rate
 * @property {Sql} seconds
 * @property {Sql} histogram
 * @property {Sql} samples The table of samples, to which the rest belong.
 * @property {Sql} weight How many events a row stands for.
 * @property {Sql} total The seconds of a row.
 * @property {Sql} perEvent
 * @property {Sql} requestId
 * @property {Sql} requestTags
 *
 * @typedef {object} Kind
 * @property {string} view
 * @property {string} title
 * @property {Source} source
 * @property {Sql} timeline
 * @property {(server: Server, inSamples: boolean) => Sql} key
 *
 * @typedef {object} Subject Some of the traffic.
 * @property {Source} source
 * @property {Sql} timeline
 * @property {(server: Server, inSamples: boolean) => Sql} filter Conditions, each after an AND.
 */

/** @type {Source} */
const REQUESTS = {
  events: 'Requests',
  time: 'Response time',
  count: raw('req_count'),
  rate: raw('req_per_sec'),
  seconds: raw('req_time_total'),
  histogram: raw('req_time_histogram'),
  samples: raw('request_samples'),
  weight: raw('weight'),
  total: raw('req_time'),
  perEvent: raw('req_time'),
  requestId: raw('id'),
  requestTags: raw('tags'),
};

/** @type {Source} */
export const TIMERS = {
  events: 'Calls',
  time: 'Time per call',
  count: raw('hit_count'),
  rate: raw('hit_per_sec'),
  seconds: raw('timer_value'),
  histogram: raw('timer_histogram'),
  samples: raw('timer_samples'),
  weight: raw('weight * hit_count'),
  total: raw('value'),
  perEvent: raw('value / hit_count'),
  requestId: raw('request_id'),
  requestTags: raw('request_tags'),
};

/**
 * @param {string} view
 * @param {string} title
 * @param {string} column
 * @returns {Kind}
 */
const byColumn = (view, title, column) => ({
  view,
  title,
  source: REQUESTS,
  timeline: raw(`timeline_by_${column}`),
  key: () => raw(column),
});

export const PAGE = byColumn('page', 'Page', 'script_name');
export const HOST = byColumn('host', 'Host', 'hostname');
export const SITE = byColumn('site', 'Site', 'server_name');

/** @type {Kind} */
export const BACKEND = {
  view: 'backend',
  title: 'Backend',
  source: TIMERS,
  timeline: raw('timeline_by_timer'),
  key({ timerTags }, inSamples) {
    const pairs = timerTags.map((tag) => sql`CONCAT(${`${tag}=`}, ${inSamples ? sql`TAG(${tag})` : identifier(tag)})`);
    return pairs.length ? sql`CONCAT_WS(',', ${join(pairs, ', ')})` : raw('tags');
  },
};

/** @type {Kind} A request tag with one value, named as in release=v42. */
export const TAG = {
  view: 'tag',
  title: 'Tag',
  source: REQUESTS,
  timeline: raw('timeline_by_tag'),
  key: () => raw("CONCAT(tag_name, '=', tag_value)"),
};

export const KINDS = [PAGE, HOST, SITE, BACKEND, TAG];

/** @type {Subject} */
export const EVERYTHING = { source: REQUESTS, timeline: raw('timeline'), filter: () => raw('') };

/**
 * Names are compared by their bytes, as the timelines group them.
 * @param {Kind} kind
 * @param {string} name
 * @returns {Subject}
 */
export function subject(kind, name) {
  const [tag, value] = name.split(/=(.*)/s);
  return {
    source: kind.source,
    timeline: kind.timeline,
    filter: (server, inSamples) =>
      kind === TAG && inSamples
        ? sql` AND TAG(${tag}) = BINARY ${value ?? ''}`
        : sql` AND ${kind.key(server, inSamples)} = BINARY ${name}`,
  };
}

/**
 * @param {Kind} kind
 * @param {string | null} name
 */
export const linkToSubject = (kind, name) => (name === null ? undefined : linkTo(kind.view, { name }));

/**
 * The parts of an incident's scope, such as script_name=/cart,tag.customer=acme. There are none for `all`.
 * @param {string} scope
 * @returns {{ kind: Kind, name: string }[]}
 */
export function parseScope(scope) {
  const prefixes = /** @type {[string, Kind][]} */ ([
    ['script_name=', PAGE],
    ['hostname=', HOST],
    ['server_name=', SITE],
    ['tag.', TAG],
  ]);
  return scope
    .split(/,(?=script_name=|hostname=|server_name=|tag\.)/)
    .flatMap((part) =>
      prefixes
        .filter(([prefix]) => part.startsWith(prefix))
        .map(([prefix, kind]) => ({ kind, name: part.slice(prefix.length) })),
    );
}
