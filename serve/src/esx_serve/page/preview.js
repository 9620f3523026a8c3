// A document's text, opened at the passage that was found. A long one is loaded by ranges.

import { documentPath, get, latest, originalAddress } from "./api.js";
import { byId, failure, fill, h, marked, placeholder } from "./dom.js";
import { NO_PREVIEW, address, go } from "./state.js";

const RANGE = 40_000;
const LEAD = 3_000;
const LINE_RUNS_ON = /\n(?<=.{40}\n)(?=\p{Ll})/gu;
const pane = byId("preview");
const text = byId("text");
const nextSignal = latest();
const ends = new IntersectionObserver(
  (entries) => entries.some((entry) => entry.isIntersecting) && extend(+1),
  { root: text, rootMargin: "800px" },
);
// What is open: `wanted` names the document, and `parts` are its ranges, without gaps.
let key = null;
let wanted = null;
let parts = [];
let isLoading = false;
let opener = null;

/** `searching` resolves to the results, which know the corrected query and the hit's passage. */
export async function showPreview(state, searching) {
  const own = state.doc ? JSON.stringify([state.doc, state.index, state.at, state.q]) : null;
  if (own === key) return;
  key = own;
  nextSignal();
  parts = [];
  if (!own) return close();
  if (!pane.contains(document.activeElement)) opener = document.activeElement;
  pane.hidden = false;
  pane.classList.add("empty");
  describe({ title: "Loading…", location: "" });
  fill(text, h("div.skeleton"));
  byId("preview-title").focus({ preventScroll: true });
  const found = await searching;
  if (own !== key) return;
  const hit = found?.hits.find((each) => each.id === state.doc && each.index === state.index);
  if (hit) describe(hit);
  wanted = { id: state.doc, index: state.index, q: found?.q ?? state.q };
  open({ passage: hit?.passage, pages: /^\d+$/.test(state.at) ? `${state.at}-` : "" });
}

function close() {
  const hadFocus = pane.contains(document.activeElement);
  pane.hidden = true;
  fill(text);
  if (hadFocus) (opener?.matches("a") && opener.isConnected ? opener : byId("query")).focus();
}

function describe({ title, location }) {
  byId("preview-title").textContent = title;
  byId("preview-path").textContent = location;
}

/** Resolves to a range, or to null if it failed or is no longer wanted. */
async function load(range, retry) {
  const signal = nextSignal();
  const { id, ...rest } = wanted;
  isLoading = true;
  try {
    // Its start is enough to find it. All of one in Hindi would be too long an address for a proxy.
    const passage = (range.passage ?? "").replace(/^(.{500}).+/su, "$1…");
    return await get(documentPath(id), { length: RANGE, ...rest, ...range, passage }, signal);
  } catch (error) {
    if (signal.aborted) return null;
    // The document may have lost pages since the link was made.
    if (range.pages && error.isFinal) return load({ ...range, pages: "" }, retry);
    if (!parts.length) describe({ title: "Preview", location: "" });
    parts = [];
    pane.classList.add("empty");
    fill(text, failure("The document cannot be shown", error, retry));
    return null;
  } finally {
    if (!signal.aborted) isLoading = false;
  }
}

async function open(range, offset) {
  const part = await load(range, () => open(range, offset));
  if (!part) return;
  parts = [part];
  describe(part);
  pane.classList.remove("empty");
  const earlier = h("button.button.more", { type: "button", click: () => extend(-1) }, "Show earlier text");
  const later = h("button.button.more", { type: "button", click: () => extend(+1) }, "Show more text");
  const nothing = h("p", {}, "It may be a picture, or a file that could not be read.");
  fill(text, earlier, part.length ? rendered(part) : placeholder("alert", "This document has no text", nothing), later);
  showEnds();
  text.scrollTop = 0;
  const focus = offset ?? part.focus ?? (range.pages ? part.start : 0);
  const mark = marks().find((each) => offsetOf(each) >= focus);
  // A passage that was found by its meaning may have no mark.
  const isThere = mark && (!range.passage || part.focus === null || offsetOf(mark) < focus + 300);
  if (!isThere && range.passage && part.focus !== null) pointOut(focus, focus + [...range.passage].length);
  select(isThere ? mark : null, focus);
  if (range.pages) extend(-1);
}

/** Add the range after (+1) or before (-1) those that are shown. */
async function extend(direction) {
  if (isLoading || !parts.length) return;
  const [{ start }, { end, length }] = [parts[0], parts.at(-1)];
  if (direction > 0 ? end >= length : !start) return;
  // The server ends a range at a line's end, so this asks for more and drops the overlap.
  const range = direction > 0 ? { start: end } : { start: Math.max(start - RANGE, 0), length: RANGE * 1.2 };
  const part = await load(range, () => open(range));
  if (!part) return;
  if (part.length !== length) return open({ start });
  if (direction > 0) {
    parts.push(part);
    text.lastChild.before(rendered(part));
  } else {
    const fromEnd = text.scrollHeight - text.scrollTop;
    parts.unshift(Object.assign(part, { end: start }));
    text.firstChild.after(rendered(part));
    text.scrollTop = text.scrollHeight - fromEnd;
  }
  showEnds();
  showPosition();
}

function showEnds() {
  text.firstChild.hidden = !parts[0].start;
  text.lastChild.hidden = parts.at(-1).end >= parts[0].length;
  ends.disconnect();
  ends.observe(text.lastChild);
}

/** A paragraph for each line, so that a screen reader can move through them. */
function rendered({ text: content, type, start, end, sections, matches }) {
  // A PDF's lines were broken for its own page's width. A space keeps the offsets true.
  const letters = [...(type === "pdf" ? content.replace(LINE_RUNS_ON, " ") : content)];
  const pages = new Map(
    sections
      .filter((each, at) => each.page && each.page !== sections[at - 1]?.page && each.offset >= start)
      .map((each) => [each.offset, each.page]),
  );
  const headings = new Map(sections.map((each) => [each.offset, each.heading]));
  const blocks = [];
  let from = start;
  let firstMatch = 0;
  for (let at = start; at <= end; at++) {
    const isLineEnd = at === end || letters[at - start] === "\n";
    if (!isLineEnd && !pages.has(at)) continue;
    if (at > from || (isLineEnd && at < end)) {
      const line = letters.slice(from - start, at - start).join("").trim();
      const tag = !line ? "p.blank" : headings.get(from)?.trim() === line ? "h3" : "p";
      while (matches[firstMatch]?.[0] < from) firstMatch++;
      const inside = [];
      while (matches[firstMatch]?.[0] < at) inside.push(matches[firstMatch++]);
      blocks.push(h(tag, { dir: "auto", "data-offset": String(from) }, marked(letters, inside, from, at, start)));
    }
    if (pages.has(at) && at < end) blocks.push(h("p.page", {}, `Page ${pages.get(at)}`));
    from = isLineEnd ? at + 1 : at;
  }
  return h("div", {}, blocks);
}

const marks = () => [...text.querySelectorAll("mark")];
const offsetOf = (element) => Number(element.dataset.offset);

function pointOut(start, end) {
  const lines = [...text.querySelectorAll("[data-offset]:not(mark)")];
  const first = lines.findLastIndex((line) => offsetOf(line) <= start);
  for (const line of lines.slice(first)) line.classList.toggle("found", offsetOf(line) < end);
}

/** Go to a mark or, without one, to the line at an offset. */
function select(mark, offset = offsetOf(mark)) {
  text.querySelector(".current")?.classList.remove("current");
  mark?.classList.add("current");
  const lines = mark || !offset ? [] : [...text.querySelectorAll("[data-offset]")];
  const target = mark ?? lines.findLast((line) => offsetOf(line) <= offset);
  if (target) {
    text.scrollTop += target.getBoundingClientRect().top - text.getBoundingClientRect().top - text.clientHeight / 3;
  }
  pane.dataset.offset = mark ? offsetOf(mark) : offset;
  showPosition();
}

function showPosition() {
  const all = marks();
  const at = all.findIndex((each) => each.classList.contains("current"));
  const offset = Number(pane.dataset.offset);
  const section = parts.flatMap((part) => part.sections).findLast((each) => each.offset <= offset);
  const isPartial = beyond(-1) !== null || beyond(+1) !== null;
  const count = at >= 0 ? `Match ${at + 1} of ${all.length.toLocaleString()}` : `Matches: ${all.length.toLocaleString()}`;
  // Only the matches in the loaded text are known.
  const matches = isPartial ? `${count} in this part` : all.length && count;
  const page = section?.page && `Page ${section.page} of ${parts[0].pages}`;
  fill(byId("position"), [matches, page].map((each) => each && [h("span", {}, each), " "]));
  byId("original").href = originalAddress(parts[0], section);
  // Not `disabled`, which would drop the keyboard's focus at the last match.
  byId("previous").ariaDisabled = String(neighbour(-1) === null);
  byId("next").ariaDisabled = String(neighbour(+1) === null);
}

const beyond = (direction) => (direction > 0 ? parts.at(-1).next_match : parts[0].previous_match);

/** The next or previous match: its mark, its offset if it is not loaded, or null. */
function neighbour(direction) {
  const offset = Number(pane.dataset.offset);
  const isFurther = (mark) => !mark.classList.contains("current") && (offsetOf(mark) - offset) * direction >= 0;
  return (direction > 0 ? marks().find(isFurther) : marks().findLast(isFurther)) ?? beyond(direction);
}

function step(direction) {
  const found = parts.length ? neighbour(direction) : null;
  if (typeof found === "number") open({ start: Math.max(found - (direction > 0 ? LEAD : RANGE / 2), 0) }, found);
  else if (found) select(found);
}

byId("previous").addEventListener("click", () => step(-1));
byId("next").addEventListener("click", () => step(+1));
byId("close").addEventListener("click", () => go(address(NO_PREVIEW)));
pane.addEventListener("keydown", ({ key: pressed, ctrlKey, metaKey, altKey }) => {
  const direction = { n: +1, p: -1 }[pressed];
  if (direction && !(ctrlKey || metaKey || altKey)) step(direction);
});
