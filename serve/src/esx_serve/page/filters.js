// The facets, and the filters that are in force.

import { byId, fill, h, icon } from "./dom.js";
import { foldersOf, lastName } from "./folders.js";
import { NEW_SEARCH, address, current, go, link } from "./state.js";

const SHOWN_AT_FIRST = 7;
const dates = byId("period").querySelectorAll("input");

export function showFilters({ type = {}, folder = {}, year = {} }) {
  const state = current();
  const years = Object.entries(year).sort(([one], [other]) => other - one);
  fill(
    byId("facets"),
    facet("Type", Object.entries(type).map(([name, count]) => [name.toUpperCase(), count, { type: name }])),
    facet("Folder", foldersOf(folder).map(({ label, count, path }) => [label, count, { under: path }])),
    facet("Date", years.map(([name, count]) => [name, count, { since: name, until: name }])),
  );
  for (const input of dates) {
    if (input !== document.activeElement) input.value = state[input.name].length === 10 ? state[input.name] : "";
  }
  byId("period").hidden = !(years.length || state.since || state.until);
  const period = state.since === state.until ? state.since : `${state.since || "…"} to ${state.until || "…"}`;
  fill(
    byId("chips"),
    chip("Type", state.type.toUpperCase(), { type: "" }),
    chip("Folder", state.under && lastName(state.under), { under: "" }),
    chip("Date", period, { since: "", until: "" }),
  );
}

function facet(title, rows) {
  if (!rows.length) return null;
  const state = current();
  const items = rows.map(([label, count, filter]) => {
    const keys = Object.keys(filter);
    const isChosen = keys.every((key) => state[key] === filter[key]);
    const changes = isChosen ? Object.fromEntries(keys.map((key) => [key, ""])) : filter;
    const attributes = { ...link({ ...NEW_SEARCH, ...changes }), "aria-current": isChosen && "true" };
    const name = h("span", { title: filter.under }, label);
    return h("li", {}, h("a", attributes, name, " ", h("span.count", {}, count.toLocaleString())));
  });
  const rest = items.length > SHOWN_AT_FIRST + 1 ? items.splice(SHOWN_AT_FIRST) : [];
  return h(
    "div.facet",
    {},
    h("h2", {}, title),
    h("ul", {}, items),
    rest.length && h("details", {}, h("summary", {}, `${rest.length} more`), h("ul", {}, rest)),
  );
}

function chip(title, value, changes) {
  const attributes = { ...link({ ...NEW_SEARCH, ...changes }), "aria-label": `Remove the filter ${title}: ${value}` };
  return value && h("a.chip", attributes, `${title}: ${value}`, icon("close"));
}

for (const input of dates) {
  // While its year is being typed, a date passes through 0002, 0020 and 0202.
  input.addEventListener("change", () => {
    if (!input.value.startsWith("0")) go(address({ ...NEW_SEARCH, [input.name]: input.value }));
  });
}

byId("show-filters").addEventListener("click", ({ currentTarget }) => {
  currentTarget.ariaExpanded = String(byId("results").classList.toggle("filtering"));
});
