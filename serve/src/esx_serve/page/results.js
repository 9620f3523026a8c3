// The list of hits, with its total, remarks and pages.

import { get, latest, originalAddress } from "./api.js";
import { announce, byId, counted, day, failure, fill, h, icon, marked, placeholder } from "./dom.js";
import { showFilters } from "./filters.js";
import { MOST_FOLDERS } from "./folders.js";
import { FILTERS, NEW_SEARCH, NO_PREVIEW, address, current, go, link } from "./state.js";

const PAGE_SIZE = 10;
const LAST_PAGE = 10_000 / PAGE_SIZE;
const LONGEST_PASSAGE = 320;
const LEAD = 60;
const KINDS = {
  pdf: /^pdf$/,
  words: /^(docx?|odt|rtf|epub)$/,
  sheet: /^(xls[xmb]?|ods|csv|tsv)$/,
  slides: /^(pptx?|odp)$/,
  mail: /^(eml|msg|mbox|pst)$/,
};
const IN_USE = ":is(a, input, select, summary):focus, a:hover, #facets details[open]";
const nextSignal = latest();
let shown = { key: null, found: null };
// How the query was read, which must hold for all its pages.
let reading = { key: null, q: null };
let isOutdated = false;

/** Resolves to what was found, or to null. The same search is not made twice in a row. */
export function showResults(state) {
  const parameters = state && parametersOf(state);
  const key = JSON.stringify(parameters);
  if (key !== shown.key) {
    const signal = nextSignal();
    setBusy(false);
    shown = { key, found: state && load(parameters, signal) };
  }
  markOpenHit();
  return Promise.resolve(shown.found);
}

/** The next search is made even if it is the same, as after Enter. */
export function forgetResults() {
  shown.key = null;
}

/** If the index has changed, search again. If that could move what the user is about to click, offer to. */
export function refreshResults(hasChanged) {
  isOutdated ||= hasChanged;
  if (!isOutdated || byId("results").hidden || byId("found").ariaBusy) return;
  const isInUse = current().doc || byId("results").querySelector(IN_USE);
  if (isInUse) byId("outdated").hidden = false;
  else retry({ quietly: true });
}

function retry({ quietly = false } = {}) {
  shown.found = load(parametersOf(current()), nextSignal(), quietly);
}

function parametersOf(state) {
  const filters = Object.fromEntries(FILTERS.map((key) => [key, state[key]]));
  const page = Math.min(Math.max(parseInt(state.page) || 1, 1), LAST_PAGE);
  return { q: state.q, ...filters, sort: state.sort, limit: PAGE_SIZE, offset: (page - 1) * PAGE_SIZE };
}

async function load(parameters, signal, quietly = false) {
  setBusy(!quietly);
  isOutdated = false;
  let found = null;
  try {
    found = await search(parameters, signal);
    render(found, parameters, quietly);
  } catch (error) {
    if (signal.aborted) return null;
    // It is made again when the server next answers.
    isOutdated = !error.isFinal;
    if (quietly) return null;
    showFilters({});
    for (const id of ["total", "hits", "pager"]) fill(byId(id));
    fill(byId("remarks"), failure("The search did not work", error, () => retry()));
  }
  byId("outdated").hidden = true;
  setBusy(false);
  return found;
}

async function search(parameters, signal) {
  const key = JSON.stringify({ ...parameters, offset: 0 });
  if (!parameters.offset || key !== reading.key) {
    const first = await firstPage({ ...parameters, offset: 0 }, signal);
    reading = { key, q: first.asked };
    if (!parameters.offset) return first;
  }
  return ask({ ...parameters, q: reading.q }, signal);
}

/** `q` is the query whose words are marked. */
async function ask(parameters, signal) {
  const found = await get("search", { ...parameters, folders: MOST_FOLDERS }, signal);
  return { ...found, asked: parameters.q, q: found.corrected ?? parameters.q };
}

/** A last word that finds nothing as it stands may be one that is still being typed. */
async function firstPage(parameters, signal) {
  const isAsTyped = (found) => found.hits.length && !found.corrected && !found.nearest;
  const words = parameters.q.toLowerCase().trimStart().split(/\s+/);
  const marks = (hit) => hit.matches.map((span) => [...hit.passage].slice(...span).join("").toLowerCase());
  const hasLastWord = (hit) => hit.exact || marks(hit).some((mark) => mark.startsWith(words.at(-1)));
  const found = await ask(parameters, signal);
  // A question requires none of its words, so its hits need not be exact.
  const isSettled = isAsTyped(found) && (words.length > 3 || found.hits.some(hasLastWord));
  if (!isSettled && /^[\p{L}\p{N}]{2,}$/u.test(words.at(-1))) {
    const begun = await ask({ ...parameters, q: `${parameters.q}*` }, signal);
    if (isAsTyped(begun) && begun.hits.some(hasLastWord)) return begun;
  }
  return found;
}

function setBusy(isBusy) {
  byId("found").ariaBusy = isBusy ? "true" : null;
  byId("loading").classList.toggle("on", isBusy);
}

function render(found, { q, offset, sort }, quietly) {
  const hadFocus = byId("results").contains(document.activeElement) && document.activeElement;
  const begun = found.asked === q ? "" : ` for “${q.trim()}…”`;
  const total = found.total ? counted(found.total, "result") + begun : "No results";
  byId("total").textContent = total;
  byId("sort").value = sort === "date" ? sort : "";
  byId("hits").start = offset + 1;
  fill(byId("remarks"), remarks(found, q));
  fill(byId("hits"), found.hits.map(hitItem));
  fill(byId("pager"), pager(found.total, offset / PAGE_SIZE + 1));
  showFilters(found.facets);
  if (quietly) return markOpenHit();
  announce(found.corrected ? `${total} for ${found.corrected}` : total);
  if (hadFocus && !hadFocus.isConnected) byId("found").focus({ preventScroll: true });
  scrollTo(0, 0);
  markOpenHit();
}

function remarks(found, q) {
  const byWords = found.without_meaning && h("p.notice", {}, "Search by meaning is not working, so this went by words.");
  if (!found.total) return [byWords, nothingFound(q)];
  if (!found.hits.length) {
    const first = h("a.button", link({ page: "" }), "Go to the first page");
    return placeholder("search", "There are no more results", first);
  }
  const meant = found.corrected && h("a", link({ ...NEW_SEARCH, q: found.corrected }), found.corrected);
  return [
    byWords,
    meant && h("p.notice", {}, "Showing results for ", h("strong", {}, meant), "."),
    found.nearest && h("p.notice", {}, "No document has all of these words. These come nearest."),
  ];
}

function nothingFound(q) {
  const isFiltered = FILTERS.some((key) => current()[key]);
  const unfiltered = Object.fromEntries(FILTERS.map((key) => [key, ""]));
  return placeholder(
    "search",
    q.trim() ? `Nothing found for “${q.trim()}”` : "Nothing found",
    h("p", {}, isFiltered ? "The filters may hide what you are looking for." : "Try other words, or fewer."),
    h(
      "p.actions",
      {},
      isFiltered && h("a.button", link({ ...NEW_SEARCH, ...unfiltered }), "Remove the filters"),
      h("a.button", { href: "?view=status", "data-go": true }, "Ask why a file is not here"),
    ),
  );
}

function hitItem(hit) {
  const kind = Object.keys(KINDS).find((name) => KINDS[name].test(hit.type)) ?? "other";
  const label = /^\w{1,4}$/.test(hit.type ?? "") ? hit.type : "doc";
  const open = link({ doc: hit.id, index: hit.index, at: hit.page ?? "" });
  const original = { href: originalAddress(hit), target: "_blank", rel: "noreferrer" };
  return h(
    "li.hit",
    { "data-id": hit.id, "data-index": hit.index },
    h(`span.kind.${kind}`, { "aria-hidden": "true" }, label),
    h(
      "div",
      {},
      h("h2", { dir: "auto" }, h("a", open, hit.title)),
      h("p.path", {}, hit.location),
      hit.passage && h("p.passage", { dir: "auto" }, shortened([...hit.passage], hit.matches)),
      h(
        "p.facts",
        {},
        hit.page && h("span.where", {}, `Page ${hit.page}`),
        hit.section && h("span.where", { dir: "auto" }, hit.section),
        !hit.exact && !hit.matches.length && h("span.where", { title: "It shows none of your words" }, "Related"),
        hit.date && h("time", { datetime: hit.date }, day(hit.date)),
        h("a", original, "Original", h("span.unseen", {}, ` of ${hit.title}`), icon("out")),
      ),
    ),
  );
}

/** A passage that was found by its meaning may fill a screen. This is its part with the most marks. */
function shortened(letters, matches) {
  if (letters.length <= LONGEST_PASSAGE + LEAD) return marked(letters, matches);
  const marksFrom = (start) => matches.filter(([from, to]) => from >= start && to <= start + LONGEST_PASSAGE).length;
  const starts = matches.map(([from]) => Math.max(from - LEAD, 0));
  const best = starts.reduce((one, other) => (marksFrom(other) > marksFrom(one) ? other : one), 0);
  const space = (from) => from + Math.max(letters.slice(from, from + LEAD).indexOf(" "), 0);
  const [start, end] = [best && space(best), Math.min(space(best + LONGEST_PASSAGE), letters.length)];
  return [start && "…", marked(letters, matches, start, end), end < letters.length && "…"];
}

function markOpenHit() {
  const { doc, index } = current();
  for (const hit of byId("hits").children) {
    const isOpen = hit.dataset.id === doc && hit.dataset.index === index;
    // The list grows longer as it makes room for the preview.
    if (hit.classList.toggle("open", isOpen)) hit.scrollIntoView({ block: "nearest" });
  }
}

function pager(total, page) {
  const last = Math.min(Math.ceil(total / PAGE_SIZE), LAST_PAGE);
  if (last < 2 || page > last) return [];
  const step = (label, to) =>
    to < 1 || to > last
      ? h("span")
      : h("a.button", link({ ...NO_PREVIEW, page: to > 1 ? to : "" }), label);
  return [step("Previous", page - 1), h("span.muted", {}, `Page ${page} of ${last}`), step("Next", page + 1)];
}

byId("update").addEventListener("click", () => retry());
byId("sort").addEventListener("change", ({ target }) => go(address({ ...NEW_SEARCH, sort: target.value })));
