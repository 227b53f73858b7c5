// Builds elements. Text only ever becomes text nodes, so no name can become markup.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Partial<HTMLElementTagNameMap[Tag]>} [properties] A string is the class.
 * @param {Child[]} children
 */
export function element(tag, properties = {}, ...children) {
  const made = document.createElement(tag);
  Object.assign(made, typeof properties === 'string' ? { className: properties } : properties);
  fill(made, ...children);
  return made;
}

/**
 * Replaces the children of `parent`. If one had the keyboard's focus, it or its like gets it back.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function fill(parent, ...children) {
  const focused = parent.contains(document.activeElement) ? document.activeElement : null;
  parent.replaceChildren(...children.filter((child) => typeof child === 'string' || child instanceof Node));
  if (!focused) return;
  const controls = /** @type {HTMLElement[]} */ ([...parent.querySelectorAll('a, button, summary')]);
  const href = focused.getAttribute('href');
  controls
    .find(
      (each) =>
        each === focused || (href ? each.getAttribute('href') === href : each.textContent === focused.textContent),
    )
    ?.focus({ preventScroll: true });
}

/**
 * A name that a sender chose. Its direction marks cannot reorder the text around it.
 * @param {string | null} text
 * @param {string} [href]
 */
export function name(text, href) {
  const shown = text ? element('bdi', { title: text }, text) : element('i', 'faint', text === '' ? 'empty' : 'none');
  return href ? element('a', { href }, shown) : shown;
}

/**
 * As name(), for pairs such as group=db,server=main. Two may differ only at the end, so it wraps and is not cut short.
 * @param {string | null} text
 * @param {string} [href]
 */
export function pairs(text, href) {
  if (!text) return name(text, href);
  const pieces = text.split(/(?<=,)/).map((pair) => {
    const valueAt = pair.indexOf('=') + 1;
    return element('span', {}, element('span', 'faint', pair.slice(0, valueAt)), pair.slice(valueAt));
  });
  const shown = element('bdi', { className: 'pairs', title: text }, ...pieces);
  return href ? element('a', { href }, shown) : shown;
}

/** @param {number} share From 0 to 1. */
export function bar(share) {
  const filled = element('span');
  filled.style.width = `${Math.min(1, Math.max(0, share)) * 100}%`;
  return element('span', 'bar', filled);
}

/**
 * A number with its label.
 * @param {string} label
 * @param {string} value
 * @param {string} [className]
 */
export function figure(label, value, className = '') {
  return element('div', `figure ${className}`, element('b', {}, value), element('span', {}, label));
}

/**
 * The top of a view.
 * @param {string} kind
 * @param {Child} title
 * @param {string} overview The address that leads back.
 */
export function heading(kind, title, overview) {
  return element(
    'div',
    'heading',
    element('p', 'faint', element('a', { href: overview }, 'Overview'), ` / ${kind}`),
    element('h1', {}, title),
  );
}

/**
 * Buttons of which one is pressed.
 * @param {string[]} labels
 * @param {string} initial
 * @param {(label: string) => void} choose
 */
export function choice(labels, initial, choose) {
  const buttons = labels.map((label) =>
    element(
      'button',
      {
        type: 'button',
        ariaPressed: String(label === initial),
        onclick() {
          for (const button of buttons) button.ariaPressed = String(button.textContent === label);
          choose(label);
        },
      },
      label,
    ),
  );
  return element('div', 'segments', ...buttons);
}

/**
 * Text to paste elsewhere. Browsers offer the clipboard only over TLS and on loopback, so the button also selects it.
 * @param {string} text
 */
export function snippet(text) {
  const code = element('pre', { tabIndex: 0 }, text);
  const button = element(
    'button',
    {
      async onclick() {
        getSelection()?.selectAllChildren(code);
        const copied = await navigator.clipboard?.writeText(text).then(
          () => true,
          () => false,
        );
        button.textContent = copied ? 'Copied' : 'Selected';
      },
    },
    'Copy',
  );
  return element('div', 'snippet', code, button);
}
