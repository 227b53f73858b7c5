// Statements that can be sent with parameters, or spelled out for a person to paste elsewhere.

/** @typedef {'request' | 'cli' | 'grafana'} Dialect */

export class Sql {
  /**
   * @param {Record<Dialect, string>} text Only that of a request has ? marks.
   * @param {string[]} [params]
   */
  constructor(text, params = []) {
    this.text = text;
    this.params = params;
  }
}

/** @param {string} text The page's own SQL, and never a sender's text. */
export const raw = (text) => new Sql({ request: text, cli: text, grafana: text });

/** @param {string} name */
export const identifier = (name) => raw(`\`${name.replaceAll('`', '``')}\``);

/**
 * Quotes text, or spells it in hexadecimal if a terminal or Grafana would act on a part of it.
 * @param {string} text
 */
function literal(text) {
  if (!/[\p{C}$]|\[\[/u.test(text)) return `'${text.replace(/['\\]/g, '$&$&')}'`;
  return `UNHEX('${[...new TextEncoder().encode(text)].map((byte) => byte.toString(16).padStart(2, '0')).join('')}')`;
}

/**
 * @param {Sql[]} pieces
 * @param {string} separator
 */
export function join(pieces, separator) {
  const text = (/** @type {Dialect} */ dialect) => pieces.map((piece) => piece.text[dialect]).join(separator);
  return new Sql(
    { request: text('request'), cli: text('cli'), grafana: text('grafana') },
    pieces.flatMap((piece) => piece.params),
  );
}

/**
 * A template's tag. Text becomes a parameter. A template that starts on a new line loses that line's indentation.
 * @param {TemplateStringsArray} strings
 * @param {(Sql | string | number)[]} values
 */
export function sql(strings, ...values) {
  const indentation = /^\n */.exec(strings[0])?.[0] ?? '\n';
  const pieces = strings.map((text, i) => raw(text.replaceAll(indentation, '\n').replace(i ? '' : /^\n/, '')));
  const given = values.map((value) => {
    if (typeof value === 'number') return raw(String(value));
    return value instanceof Sql
      ? value
      : new Sql({ request: '?', cli: literal(value), grafana: literal(value) }, [value]);
  });
  return join(
    pieces.flatMap((piece, i) => (i ? [given[i - 1], piece] : [piece])),
    '',
  );
}
