// A card that shows one statement's result: while it loads, when it is empty, with its warnings, or its error.

import { linkTo } from './address.js';
import { QueryError } from './client.js';
import { choice, element, fill, snippet } from './dom.js';

/**
 * @import { Result, Row } from './client.js'
 * @import { Child } from './dom.js'
 * @import { Period, Server } from './period.js'
 * @import { Sql } from './sql.js'
 *
 * @typedef {object} Context What one refresh of a view works with.
 * @property {Server} server
 * @property {Period} period
 * @property {(statement: Sql) => Promise<Result>} run
 * @property {AbortSignal} signal Aborted when the reader leaves the view.
 *
 * @typedef {{ element: HTMLElement, refresh: (context: Context) => Promise<unknown> }} Part
 * @typedef {Part & { title: string, hasPeriod?: boolean }} View
 *
 * @typedef {object} PanelOptions
 * @property {string} title
 * @property {(context: Context) => Sql | Promise<Sql>} statement
 * @property {(context: Context) => Sql} [shownStatement] Its own columns, of a statement that panels share.
 * @property {Child[]} body
 * @property {(rows: Row[], context: Context) => unknown} draw
 * @property {string} [empty] Stands in place of the body if there is no row.
 * @property {Child} [tools]
 * @property {boolean} [sampled]
 * @property {number} [renewal] It is read again when this share of the period has passed. By default, at each refresh.
 */

/** For a panel that reads many keys. Its cost grows with the period, so this keeps its cost per second the same. */
export const COSTLY = 1 / 30;
const RENEWAL_SECONDS_MAX = 600;

/**
 * @param {PanelOptions} options
 * @returns {Part}
 */
export function panel({ title, statement, shownStatement, body, draw, empty, tools, sampled, renewal = 0 }) {
  const content = element('div', 'content', ...body);
  const message = element('p', { className: 'message', hidden: true });
  const notes = element('ul', 'warnings');
  const button = element('button', { className: 'quiet', ariaLabel: `SQL of ${title}`, disabled: true }, 'SQL');
  const badge =
    sampled &&
    element(
      'span',
      { className: 'badge', title: 'From a weighted sample of whole requests, so totals are estimates.' },
      'from samples',
    );
  const card = element(
    'section',
    { className: 'card', ariaLabel: title, ariaBusy: 'true' },
    element('header', {}, element('h2', {}, title), badge, element('div', 'tools', tools, button)),
    content,
    message,
    notes,
  );
  let due = -Infinity;

  /**
   * @param {string | undefined} text Without any, the body shows.
   * @param {string} [className]
   */
  function say(text, className = '') {
    Object.assign(message, { textContent: text, hidden: !text, className: `message ${className}` });
    content.hidden = Boolean(text);
    card.ariaBusy = 'false';
  }

  /** @param {Context} context */
  async function refresh(context) {
    const { server, period } = context;
    if (server.now < due) return;
    /** @type {Set<string>} */
    const warnings = new Set();
    const run = async (/** @type {Sql} */ each) => {
      const result = await context.run(each);
      for (const warning of result.warnings) warnings.add(warning);
      return result;
    };
    try {
      const main = await statement({ ...context, run });
      Object.assign(button, { disabled: false, onclick: () => showSql(title, shownStatement?.(context) ?? main) });
      const { rows } = await run(main);
      await draw(rows, { ...context, run });
      say(rows.length ? undefined : empty);
      due = server.now + Math.min(period.seconds * renewal, RENEWAL_SECONDS_MAX);
    } catch (error) {
      if (!(error instanceof QueryError)) throw error;
      say(`Error ${error.code}: ${error.message}`, 'bad');
    }
    fill(notes, ...[...warnings].map((warning) => element('li', {}, warning)));
  }

  return { element: card, refresh };
}

/**
 * @param {string} className
 * @param {(Part | HTMLElement)[]} members
 * @returns {Part}
 */
export function group(className, ...members) {
  return {
    element: element('div', className, ...members.map((each) => ('refresh' in each ? each.element : each))),
    refresh: (context) => Promise.all(members.map((each) => 'refresh' in each && each.refresh(context))),
  };
}

/**
 * @param {string} title
 * @param {Sql} statement
 */
function showSql(title, { text }) {
  const code = element('div', {}, snippet(`${text.cli};`));
  const dialog = element(
    'dialog',
    { ariaLabel: `SQL of ${title}`, onclose: () => dialog.remove() },
    element(
      'header',
      {},
      element('h2', {}, title),
      element(
        'div',
        'tools',
        choice(['CLI', 'Grafana'], 'CLI', (to) => fill(code, snippet(to === 'CLI' ? `${text.cli};` : text.grafana))),
      ),
    ),
    code,
    element(
      'footer',
      {},
      element('button', { onclick: () => dialog.close() }, 'Close'),
      element('a', { className: 'button primary', href: linkTo('sql', { q: text.cli }) }, 'Edit and run'),
    ),
  );
  document.querySelector('main')?.append(dialog);
  dialog.showModal();
}
