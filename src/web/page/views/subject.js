// One page, host, site, backend or tag.

import { linkTo } from '../lib/address.js';
import { heading, name } from '../lib/dom.js';
import { group } from '../lib/panel.js';
import { examples } from '../parts/examples.js';
import { incidentList } from '../parts/incidents.js';
import { breakdown, whereTimeGoes } from '../parts/rankings.js';
import { spread } from '../parts/spread.js';
import { BACKEND, HOST, PAGE, TAG, parseScope, subject } from '../parts/subjects.js';
import { traffic } from '../parts/traffic.js';

/**
 * @param {import('../parts/subjects.js').Kind} kind
 * @param {string} title Its name.
 * @returns {import('../lib/panel.js').View}
 */
export function subjectView(kind, title) {
  const shown = subject(kind, title);

  /** @param {import('../lib/client.js').Row} incident */
  function concerns({ scope, timer }) {
    if (kind === BACKEND) return timer?.split(',').every((/** @type {string} */ tag) => title.split(',').includes(tag));
    const parts = parseScope(scope);
    return parts.length === 0 || parts.some((part) => part.kind === kind && part.name === title);
  }

  const breakdowns = [PAGE, HOST, TAG].filter((each) => each !== kind).map((each) => breakdown(shown, each));
  return {
    title,
    hasPeriod: true,
    ...group(
      'stack',
      heading(kind.title, name(title), linkTo('')),
      incidentList(concerns, false),
      traffic(shown, concerns),
      group('grid halves', spread(shown), ...(kind === BACKEND ? [] : [whereTimeGoes(shown)]), ...breakdowns),
      group('grid halves', examples(shown, 'slow'), examples(shown, 'failed')),
    ),
  };
}
