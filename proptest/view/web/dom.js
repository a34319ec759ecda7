// Making elements. Text only ever goes in as a text node: a model's names are untrusted.

const $ = selector => document.querySelector(selector);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function replace(element, ...children) {
  element.replaceChildren();
  fill(element, {}, children);
}

/** A line of a list. With an action, it is a link. */
function row(text, note = "", action = null, classes = "") {
  const attributes = {class: `row ${classes}`, ...(action && {onclick: action})};
  return html(action ? "button" : "div", attributes, text, note && html("small", {}, ` ${note}`));
}

const PAGE_OF_ROWS = 200;

/** Rows for the first items, and one that brings more. */
function rows(items, make, start = 0) {
  const end = start + PAGE_OF_ROWS;
  const shown = items.slice(start, end).map((item, index) => make(item, start + index));
  const more = event => event.currentTarget.replaceWith(...rows(items, make, end));
  return end < items.length ? [...shown, row(`${count(items.length - end, "more", "")}…`, "", more)] : shown;
}

const count = (number, noun, plural = "s") => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : plural}`;
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const least = (items, measure) => items.reduce((best, item) => Math.min(best, measure(item)), Infinity);
const most = (items, measure) => items.reduce((best, item) => Math.max(best, measure(item)), -Infinity);

function push(map, key, value) {
  if (!map.has(key)) map.set(key, []);
  map.get(key).push(value);
}
