// Build elements. Whatever comes from a document is added as text, and never parsed as HTML.

export const byId = (id) => document.getElementById(id);

/** `h("a.button", {href}, "text")`. Attributes and children that are false or empty are left out. */
export function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  const fragment = new DocumentFragment();
  for (const child of children.flat(Infinity)) if (child) fragment.append(child);
  element.replaceChildren(fragment);
  return element;
}

export function icon(name) {
  const svg = document.querySelector("svg.icon").cloneNode(true);
  svg.firstElementChild.setAttribute("href", `#i-${name}`);
  return svg;
}

/** Text with marks. The server counts code points, so `letters` is an array of those. */
export function marked(letters, matches, start = 0, end = letters.length, base = 0) {
  const pieces = [];
  const slice = (from, to) => letters.slice(from - base, to - base).join("");
  let position = start;
  for (const [from, to] of matches) {
    if (from < position || from >= end) continue;
    const last = Math.min(to, end);
    pieces.push(slice(position, from), h("mark", { "data-offset": String(from) }, slice(from, last)));
    position = last;
  }
  return [...pieces, slice(position, end)];
}

/** What stands in place of content: that there is none, or that it could not be had. */
export function placeholder(symbol, title, ...details) {
  return h("div.placeholder", {}, icon(symbol), h("h2", {}, title), details);
}

export function failure(title, error, retry) {
  const again = !error.isFinal && h("button.button", { type: "button", click: retry }, "Try again");
  const element = placeholder("alert", title, h("p", {}, error.message), again);
  element.setAttribute("role", "alert");
  return element;
}

export function announce(message) {
  byId("announcer").textContent = message;
}

export const counted = (number, noun) => `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;

/** In UTC, as the filters by date are. */
export const day = (iso) => new Date(iso).toLocaleDateString([], { dateStyle: "medium", timeZone: "UTC" });
