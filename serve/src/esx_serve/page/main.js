// Show the view that the address names, and turn what the user does into a new address.

import { byId } from "./dom.js";
import { showPreview } from "./preview.js";
import { forgetResults, showResults } from "./results.js";
import { FILTERS, NEW_SEARCH, NO_PREVIEW, address, current, go } from "./state.js";
import { followStatus, showStatus } from "./status.js";

const PAUSE_MS = 120;
const query = byId("query");
const narrow = matchMedia("(max-width: 900px)");
let timer;
// One run of typing is one step in the history.
let isTyping = false;

function render() {
  const state = current();
  const isSearch = state.q.trim() || FILTERS.some((key) => state[key]);
  const view = state.view === "status" ? "status" : isSearch ? "results" : "home";
  const isNewView = document.body.dataset.view !== view;
  document.body.dataset.view = view;
  document.body.classList.toggle("previewing", Boolean(state.doc));
  document.title = [view === "status" ? "Status" : state.q.trim(), "esx"].filter(Boolean).join(" – ");
  for (const name of ["home", "results", "status"]) byId(name).hidden = name !== view;
  byId("to-status").ariaCurrent = view === "status" ? "page" : null;
  if (!isTyping) query.value = state.q;
  coverPage();
  if (view === "status") showStatus(state, isNewView);
  showPreview(state, showResults(view === "results" ? state : null));
}

/** On a phone the preview lies over the page, which must then be out of the keyboard's reach. */
function coverPage() {
  const isCovered = narrow.matches && Boolean(current().doc);
  for (const id of ["top", "home", "results", "status"]) byId(id).inert = isCovered;
}

function search() {
  clearTimeout(timer);
  const replace = isTyping;
  isTyping = true;
  go(address({ ...NEW_SEARCH, q: query.value }), { replace });
}

function endTyping() {
  clearTimeout(timer);
  isTyping = false;
}

function moveAmongHits(event) {
  const stops = [query, ...document.querySelectorAll("#results:not([hidden]) .hit h2 a")];
  const at = stops.indexOf(event.target);
  const next = at >= 0 && stops[at + (event.key === "ArrowDown" ? 1 : -1)];
  if (!next) return;
  event.preventDefault();
  next.focus();
}

query.addEventListener("input", () => {
  clearTimeout(timer);
  timer = setTimeout(search, PAUSE_MS);
});

byId("search").addEventListener("submit", (event) => {
  event.preventDefault();
  forgetResults();
  search();
  endTyping();
  // This puts a phone's keyboard away.
  if (narrow.matches) byId("found").focus({ preventScroll: true });
});

document.addEventListener("click", (event) => {
  const target = event.target.closest("a[data-go]");
  if (!target || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  endTyping();
  go(target.href);
});

document.addEventListener("change", (event) => event.target !== query && endTyping(), true);

document.querySelector(".skip").addEventListener("click", (event) => {
  event.preventDefault();
  byId("found").focus();
});

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (event.key === "/" && !event.target.matches("input, select")) {
    event.preventDefault();
    query.focus();
    query.select();
  } else if (event.key === "Escape" && current().doc) {
    event.preventDefault();
    go(address(NO_PREVIEW));
  } else if (event.key === "ArrowDown" || event.key === "ArrowUp") {
    moveAmongHits(event);
  }
});

narrow.addEventListener("change", coverPage);
addEventListener("statechange", render);
addEventListener("popstate", () => {
  endTyping();
  render();
});

// Someone may have begun to type before this script arrived.
if (query.value && !location.search) search();
else render();
followStatus();
if (document.body.dataset.view === "home") query.focus();
