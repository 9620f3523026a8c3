// The address holds all of the state, so that links, reloading and Back work.

export const FILTERS = ["type", "under", "since", "until"];
const KEYS = ["view", "q", ...FILTERS, "sort", "page", "doc", "index", "at", "why"];
/** The changes that close the preview, and that also return to the first page. */
export const NO_PREVIEW = { doc: "", index: "", at: "" };
export const NEW_SEARCH = { ...NO_PREVIEW, page: "", view: "", why: "" };

export function current() {
  const parameters = new URLSearchParams(location.search);
  return Object.fromEntries(KEYS.map((key) => [key, parameters.get(key) ?? ""]));
}

export function queryString(values) {
  const present = Object.entries(values ?? {}).filter(([, value]) => value || value === 0);
  return present.length ? `?${new URLSearchParams(present)}` : "";
}

export const address = (changes) => `./${queryString({ ...current(), ...changes })}`;

/** The attributes of a link that changes the state without loading the page again. */
export const link = (changes) => ({ href: address(changes), "data-go": true });

export function go(href, { replace = false } = {}) {
  const isNew = !replace && new URL(href, location).href !== location.href;
  history[isNew ? "pushState" : "replaceState"](null, "", href);
  dispatchEvent(new Event("statechange"));
}
