// Ask the server. Addresses are relative, so that a proxy may put the page under any path.

import { queryString } from "./state.js";

export async function get(path, parameters, signal) {
  let response;
  try {
    response = await fetch(`api/${path}${queryString(parameters)}`, { signal });
  } catch (error) {
    throw signal?.aborted ? error : new Error("The server does not answer. It may have been stopped.");
  }
  if (response.ok) return response.json();
  const reply = await response.json().catch(() => ({}));
  const error = new Error(reply.error ?? `The server answered with status ${response.status}.`);
  throw Object.assign(error, { isFinal: response.status < 500 });
}

/** A source of signals, each of which cancels the one before: only the latest request counts. */
export function latest() {
  let controller;
  return () => {
    controller?.abort();
    controller = new AbortController();
    return controller.signal;
  };
}

export const documentPath = (id) => `documents/${encodeURIComponent(id)}`;

/** A web page is opened where it is. Browsers refuse `file:` links, so a file comes through us. */
export function originalAddress({ id, index, link }, section) {
  const place = section?.page ? `#page=${section.page}` : section?.anchor && `#${encodeURI(section.anchor)}`;
  const [address, own] = (link ?? "").split(/(?=#)/);
  const fragment = place || own || "";
  if (/^https?:/i.test(address)) return address + fragment;
  return `api/${documentPath(id)}/original${queryString({ index })}${fragment}`;
}
