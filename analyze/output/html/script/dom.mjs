// SPDX-License-Identifier: Apache-2.0
// Makes elements. Names enter the page only as text nodes and attribute values, never as markup.

/**
 * @typedef {Record<string, string|number|boolean|undefined>} Attributes false leaves one out
 * @typedef {Node|string|false|null|undefined} Child
 */

/** @param {string} id @returns {HTMLElement} */
export function byId(id) { return /** @type {HTMLElement} */ (document.getElementById(id)); }

/** @param {Element} element @param {Child[]} children of which the empty ones are left out */
export function fill(element, ...children) {
  element.replaceChildren(...children.flatMap(child => child ? [child] : []));
}

/**
 * @template {Element} E
 * @param {E} element @param {Attributes} attributes @param {Child[]} children @returns {E}
 */
function furnish(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value !== undefined) element.setAttribute(name, String(value));
  }
  fill(element, ...children);
  return element;
}

/**
 * @param {string} tag @param {Attributes} [attributes] @param {Child[]} children
 * @returns {HTMLElement}
 */
export function make(tag, attributes = {}, ...children) {
  return furnish(document.createElement(tag), attributes, children);
}

/** @param {[string, string][]} paths a class and an outline each @returns {SVGElement} */
export function drawing(paths) {
  const space = 'http://www.w3.org/2000/svg';
  return furnish(document.createElementNS(space, 'svg'),
    {viewBox: '0 0 1000 1000', preserveAspectRatio: 'none', 'aria-hidden': 'true'},
    paths.map(([name, d]) => d &&
      furnish(document.createElementNS(space, 'path'), {class: name, d}, [])));
}

/** @param {string} name @returns {HTMLElement} that wraps after a slash, rather than in a word */
export function wrapped(name) {
  return make('span', {class: 'name'}, ...name.replace(/[/:]/g, '$&\n').split('\n')
    .flatMap((part, i) => [i > 0 && make('wbr'), part]));
}

/** @param {string} color @returns {HTMLElement} */
export function swatch(color) { return make('i', {class: `swatch ${color}`}); }

/** @param {{color: string, name: string}[]} items @returns {HTMLElement} */
export function legend(items) {
  return make('ul', {class: 'legend'},
    ...items.map(({color, name}) => make('li', {}, swatch(color), wrapped(name))));
}

/** @param {string} title @param {string} [note] @returns {HTMLElement} */
export function subheading(title, note) {
  return make('h3', {}, title, note && make('small', {}, ` ${note}`));
}

/** @param {string} name its class @param {Child[]} sentences @returns {Child} unless empty */
export function paragraph(name, ...sentences) {
  return sentences.some(Boolean) && make('p', {class: name}, sentences.filter(Boolean).join(' '));
}

/**
 * @param {string} name its class @param {string[]} heads @param {Child[][]} rows
 * @returns {HTMLElement}
 */
export function table(name, heads, rows) {
  return make('table', {class: name},
    make('thead', {}, make('tr', {}, ...heads.map(head => make('th', {scope: 'col'}, head)))),
    make('tbody', {}, ...rows.map(row => make('tr', {}, ...row.map(c => make('td', {}, c))))));
}

/** @param {import('./data.mjs').Bound} bound @returns {Attributes} with its unrounded values */
export function unrounded({low, high}) { return {'data-low': low, 'data-high': high}; }

/**
 * A link that chooses a cgroup.
 * @param {import('./address.mjs').Page} page @param {import('./tree.mjs').Cgroup} node
 * @param {string} place where it stands, so that it keeps the focus when that is drawn again
 * @param {string} [text]
 * @returns {HTMLElement}
 */
export function cgroupLink(page, node, place, text = node.label) {
  if (!node.shown) return make('span', {title: node.path}, wrapped(text));
  return make('a', {href: page.href({node}), title: node.path, 'data-shows': 'cgroup',
    'data-focus': `${place} ${node.index}`}, wrapped(text));
}
