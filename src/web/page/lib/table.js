// A table that sorts and searches in the browser, and keeps both while its rows are replaced.

import { element, fill } from './dom.js';
import { count } from './format.js';

/**
 * @import { Row } from './client.js'
 * @import { Child } from './dom.js'
 *
 * @typedef {object} TableColumn
 * @property {string} title
 * @property {string} key
 * @property {(value: any, row: Row) => Child} show
 * @property {string} [className] `text` is aligned left, `name` also takes the spare width, `extra` is not for phones.
 */

const collator = new Intl.Collator(undefined, { numeric: true });
const MORE_ROWS = 100;

/**
 * @param {unknown} a
 * @param {unknown} b
 */
function compare(a, b) {
  if (a === null || b === null) return Number(a !== null) - Number(b !== null);
  return typeof a === 'number' && typeof b === 'number' ? a - b : collator.compare(String(a), String(b));
}

export class Table {
  /** @type {Row[]} */
  #rows = [];
  #columns;
  #sortedBy;
  #descending = true;
  #rowsShown;
  #headers;
  #body = element('tbody');
  #footer = element('div', 'more');

  /**
   * @param {TableColumn[]} columns
   * @param {{ sortedBy?: string, rowsShown?: number, label?: string }} [options] Without `sortedBy`, rows keep their order.
   */
  constructor(columns, { sortedBy = '', rowsShown = 10, label = 'rows' } = {}) {
    this.#columns = columns;
    this.#sortedBy = sortedBy;
    this.#rowsShown = rowsShown;
    this.#headers = columns.map((column) =>
      element(
        'th',
        { scope: 'col', className: column.className ?? '' },
        element('button', { onclick: () => this.#sortBy(column) }, column.title),
      ),
    );
    this.search = element('input', {
      type: 'search',
      placeholder: 'Search',
      ariaLabel: `Search ${label}`,
      oninput: () => this.#draw(),
    });
    const table = element('table', {}, element('thead', {}, element('tr', {}, ...this.#headers)), this.#body);
    this.element = element('div', {}, element('div', 'scroll', table), this.#footer);
  }

  /** @param {Row[]} rows */
  show(rows) {
    this.#rows = rows;
    this.#draw();
  }

  /** @param {TableColumn} column */
  #sortBy({ key, className = '' }) {
    this.#descending = key === this.#sortedBy ? !this.#descending : !/name|text/.test(className);
    this.#sortedBy = key;
    this.#draw();
  }

  #draw() {
    const wanted = this.search.value.trim().toLowerCase();
    const rows = this.#rows.filter(
      (row) =>
        !wanted ||
        this.#columns.some(({ key }) => typeof row[key] === 'string' && row[key].toLowerCase().includes(wanted)),
    );
    const key = this.#sortedBy;
    if (key) rows.sort((a, b) => compare(a[key], b[key]) * (this.#descending ? -1 : 1));

    this.#headers.forEach((header, i) => {
      header.ariaSort = this.#columns[i].key !== key ? null : this.#descending ? 'descending' : 'ascending';
    });
    fill(
      this.#body,
      ...rows
        .slice(0, this.#rowsShown)
        .map((row) =>
          element(
            'tr',
            {},
            ...this.#columns.map((column) => element('td', column.className ?? '', column.show(row[column.key], row))),
          ),
        ),
    );
    const showMore = () => {
      this.#rowsShown += Math.max(MORE_ROWS, this.#rowsShown);
      this.#draw();
    };
    fill(
      this.#footer,
      ...(rows.length > this.#rowsShown
        ? [
            `${count(this.#rowsShown)} of ${count(rows.length)}`,
            element('button', { className: 'quiet', onclick: showMore }, 'Show more'),
          ]
        : [rows.length === 0 && wanted && 'Nothing matches.']),
    );
  }
}
