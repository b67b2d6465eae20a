// Builds and updates the page. Strings only ever become text nodes, so no name can become markup.

export const byId = (id) => document.getElementById(id);

const present = (children) =>
  children.flat(Infinity).filter((child) => child !== null && child !== undefined && child !== false);

function filled(element, { style = {}, ...attributes }, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== null && value !== undefined) element.setAttribute(name, value);
  }
  // The Content-Security-Policy allows styles set this way, but not as an attribute.
  for (const [name, value] of Object.entries(style)) element.style.setProperty(name, value);
  element.append(...present(children));
  return element;
}

export const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/**
 * Makes `parent` hold `children`, changing the nodes it has in place so that focus and selection survive.
 * Nodes are matched by `data-key`, or else by position.
 */
export function show(parent, ...children) {
  const keyOf = (node, index) => `${node.nodeName} ${node.dataset?.key ?? index}`;
  const unused = new Map([...parent.childNodes].map((node, index) => [keyOf(node, index), node]));
  const nodes = present(children).map((child, index) => {
    const fresh = child instanceof Node ? child : document.createTextNode(child);
    const key = keyOf(fresh, index);
    const old = unused.get(key);
    unused.delete(key);
    return old ? updated(old, fresh) : fresh;
  });
  const kept = new Set(nodes);
  for (const node of [...parent.childNodes]) if (!kept.has(node)) node.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    // Moving a node would take the focus from it, so the others move around that one.
    if (node === next || node.contains(document.activeElement)) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function updated(old, fresh) {
  if (old.isEqualNode(fresh)) return old;
  if (old instanceof Text) {
    old.data = fresh.data;
    return old;
  }
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) {
    if (name === "style") old.style.cssText = value;
    else if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  show(old, [...fresh.childNodes]);
  return old;
}

/** Listens on `parent`, since `show` replaces what is inside it. */
export function onClick(parent, selector, action) {
  parent.addEventListener("click", (event) => {
    const target = event.target.closest(selector);
    if (target) action(target);
  });
}
