// A view's address, such as #/page?name=/cart&period=1h. It is all of the state that can be shared.

/** @typedef {Record<string, string | number | null>} Parameters A null one is left out. */

export function current() {
  const [, view, query] = /^#?\/?([^?]*)\??(.*)$/s.exec(location.hash) ?? ['', '', ''];
  return { view, parameters: new URLSearchParams(query) };
}

/**
 * @param {string} view
 * @param {Parameters} parameters
 */
function spell(view, parameters) {
  const given = Object.entries(parameters).filter(([, value]) => value !== null);
  const query = String(new URLSearchParams(given.map(([key, value]) => [key, String(value)]))).replaceAll('%2F', '/');
  return `#/${view}${query && '?'}${query}`;
}

/**
 * Another view, of the same period.
 * @param {string} view
 * @param {Parameters} [parameters]
 */
export function linkTo(view, parameters = {}) {
  const now = current().parameters;
  return spell(view, { period: now.get('period'), from: now.get('from'), to: now.get('to'), ...parameters });
}

/**
 * This view, with some parameters changed.
 * @param {Parameters} changes
 */
export function linkWith(changes) {
  const { view, parameters } = current();
  return spell(view, { ...Object.fromEntries(parameters), ...changes });
}
