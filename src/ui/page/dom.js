// Builds elements. Text only ever becomes a text node, so no name or payload can be markup.

/** @typedef {Node | string | false | null | undefined} Child */

/** @template {Element} E
 * @param {E} element @param {Record<string, string | number>} attributes @param {Child[]} children */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  for (const child of children) if (child) element.append(child);
  return element;
}

/** @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag @param {string} classes @param {Child[]} children */
export function html(tag, classes, ...children) {
  return fill(document.createElement(tag), classes ? { class: classes } : {}, children);
}

/** @template {keyof SVGElementTagNameMap} T
 * @param {T} tag @param {Record<string, string | number>} attributes @param {Child[]} children */
export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {string} label @param {() => void} act */
export function button(label, act, classes = "") {
  const made = html("button", classes, label);
  made.addEventListener("click", act);
  return made;
}

/** @param {string} id */
export function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no #${id}`);
  return element;
}

/** Replaces the children that differ, so that a selection or a click in the others survives.
 * @param {Element} parent @param {Child[]} children */
export function update(parent, ...children) {
  const wanted = [...html("div", "", ...children).childNodes];
  wanted.forEach((child, at) => {
    const old = parent.childNodes[at];
    if (!old) parent.append(child);
    else if (!old.isEqualNode(child)) old.replaceWith(child);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
}

/** A sentence whose `quoted` names are set as code. @param {string} text */
export function sentence(text) {
  return text.split("`").map((part, at) => (at % 2 ? html("code", "", part) : part));
}

/** @param {string} state */
export function pill(state) {
  const mood = state === "up" ? "good" : state === "closed" ? "" : "bad";
  return html("span", `pill ${mood}`, state);
}
