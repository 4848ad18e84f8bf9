// Elements are made here alone, and whatever is put into them is text: no name is ever parsed as HTML.

const $ = (id) => document.getElementById(id);
const isNarrow = () => matchMedia("(max-width: 900px)").matches;
const clamp = (value, least, most) => Math.min(most, Math.max(least, value));
const extent = (values) => values.reduce(([a, b], v) => [Math.min(a, v), Math.max(b, v)], [Infinity, -Infinity]);
const quantile = (values, share) => Float64Array.from(values).sort()[Math.round(share * (values.length - 1))];
const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) if (value != null) node.setAttribute(name, value);
  node.append(...present(children));
  return node;
}

const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const quiet = (...text) => html("span", { class: "quiet" }, text);
const key = (tone, ...text) => html("span", { class: `key ${tone}` }, text);
/** A click runs `commands[command](argument)`. */
const button = (command, argument, attributes, ...children) =>
  html("button", { "data-do": command, "data-on": argument, ...attributes }, children);
const choice = (command, chosen, options) =>
  options.map(([value, text]) => button(command, value, { "aria-pressed": value === chosen }, text));

/** Give `parent` these children by changing those it has, so that focus, scrolling and a click survive. */
function fill(parent, ...children) {
  const identity = (node) => `${node.nodeName} ${node.dataset?.do} ${node.dataset?.on} ${node.dataset?.key}`;
  const spare = Map.groupBy([...parent.childNodes].reverse(), identity),
    focused = document.activeElement;
  const wanted = present(children).map((child) => {
    const fresh = child instanceof Node ? child : new Text(child),
      old = spare.get(identity(fresh))?.pop();
    return old ? reshape(old, fresh) : fresh;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  wanted.forEach(
    (node, index) => parent.childNodes[index] === node || parent.insertBefore(node, parent.childNodes[index]),
  );
  if (focused !== document.activeElement && parent.contains(focused)) focused.focus({ preventScroll: true });
}

function reshape(old, fresh) {
  if (old.isEqualNode(fresh)) return old;
  if (old instanceof Text) return Object.assign(old, { data: fresh.data });
  if (old.matches("details")) fresh.open = old.open; // that is the user's choice
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  fill(old, [...fresh.childNodes]);
  return old;
}

/** Show `lines` beside a point of the window, or with none hide the tip. */
function showTip({ clientX, clientY } = {}, ...lines) {
  const tip = $("tip");
  tip.textContent = present(lines).join("\n");
  tip.hidden = !tip.textContent;
  const left = clientX + 14 + tip.offsetWidth < innerWidth ? clientX + 14 : clientX - 14 - tip.offsetWidth;
  Object.assign(tip.style, {
    left: `${Math.max(4, left)}px`,
    top: `${Math.max(4, clientY - 10 - tip.offsetHeight)}px`,
  });
}

/** Tell a hover, a click and a drag on `plot` apart. Each handler gets points as [x, y] within it. */
function followPointer(plot, { hover, click, drag, drop }) {
  let down = null,
    last = null,
    isDragging = false;
  const pointOf = ({ clientX, clientY }) => {
    const { x, y } = plot.getBoundingClientRect();
    return [clientX - x, clientY - y];
  };
  plot.onpointerdown = (event) => {
    if (event.button) return;
    [down, last, isDragging] = [pointOf(event), pointOf(event), false];
    plot.setPointerCapture(event.pointerId);
  };
  plot.onpointermove = (event) => {
    const point = pointOf(event);
    isDragging ||= down !== null && Math.hypot(point[0] - down[0], point[1] - down[1]) > 5;
    if (isDragging) drag(point, last, down);
    if (isDragging) last = point;
    showTip(event, !isDragging && hover(point));
  };
  plot.onpointerup = (event) => {
    if (isDragging) drop?.(pointOf(event), down);
    else if (down) click(pointOf(event));
    showTip(event, !isDragging && hover(pointOf(event))); // a finger cannot hover
    [down, isDragging] = [null, false];
  };
  plot.onpointercancel = () => {
    if (isDragging) drop?.(down, down);
    [down, isDragging] = [null, false];
    showTip();
  };
  plot.onpointerleave = (event) => event.pointerType === "touch" || showTip();
}
