// Building and updating elements. Strings only ever become text nodes, so markup shows as text.

export const h = (tag, ...rest) => build(tag, (name) => document.createElement(name), ...rest);
export const svg = (tag, ...rest) =>
  build(tag, (name) => document.createElementNS("http://www.w3.org/2000/svg", name), ...rest);

// `tag` may carry classes, as in "a.row.current".
function build(tag, create, attributes = {}, ...content) {
  const [name, ...classes] = tag.split(".");
  const element = create(name);
  if (classes.length) element.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes)) {
    if (value === null || value === undefined || value === false) continue;
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else setAttribute(element, key, value === true ? "" : value);
  }
  element.append(...nodesOf(content));
  return element;
}

function setAttribute(element, name, value) {
  // The page's policy forbids style attributes, but not the style object.
  if (name === "style") element.style.cssText = value;
  else element.setAttribute(name, value);
}

const nodesOf = (content) =>
  content
    .flat(Infinity)
    .filter((item) => item !== null && item !== undefined && item !== false)
    .map((item) => (item instanceof Node ? item : document.createTextNode(item)));

// A link that moves between the press and the release gets no click, so its list waits.
let pressedLink = null;
const postponed = new Map();
addEventListener("pointerdown", ({ target }) => (pressedLink = target.closest?.("a") ?? null));
for (const end of ["pointerup", "pointercancel", "contextmenu", "blur"]) {
  addEventListener(end, () =>
    setTimeout(() => {
      pressedLink = null;
      for (const [parent, content] of postponed) fill(parent, content);
    }),
  );
}

// Makes `parent` show `content`, keeping the elements that it can, so that focus, selection and a
// click in progress survive a live update. Listeners are not carried over: use links in `content`.
export function fill(parent, ...content) {
  if (parent.contains(pressedLink)) {
    postponed.set(parent, content);
    return;
  }
  postponed.delete(parent);
  const focused = document.activeElement;
  const hadFocus = parent.contains(focused);
  reconcile(parent, nodesOf(content));
  if (hadFocus && document.activeElement !== focused) {
    (focused.isConnected ? focused : parent.querySelector("a"))?.focus({ preventScroll: true });
  }
}

const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;

function reconcile(parent, wanted) {
  const spare = Map.groupBy(parent.childNodes, identity);
  const kept = wanted.map((node) => {
    const old = spare.get(identity(node))?.shift();
    if (old && !old.isEqualNode(node)) patch(old, node);
    return old ?? node;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  kept.forEach((node, position) => {
    const there = parent.childNodes[position];
    if (there !== node) parent.insertBefore(node, there ?? null);
  });
}

function patch(old, node) {
  if (old.nodeType === Node.TEXT_NODE) {
    old.data = node.data;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (!node.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of node.attributes) {
    if (old.getAttribute(name) !== value) setAttribute(old, name, value);
  }
  reconcile(old, [...node.childNodes]);
}
