// The jobs' state: the status view, the light in the header, and the note about a running crawl.

import { get, latest } from "./api.js";
import { byId, counted, failure, fill, h, placeholder } from "./dom.js";
import { refreshResults } from "./results.js";
import { address, go } from "./state.js";

const BUSY_MS = 2_000;
const IDLE_MS = 5_000;
const VERDICTS = {
  indexed: ["good", "It is in the index"],
  unchanged: ["good", "It is in the index"],
  folder: ["good", "This folder is in the index"],
  skipped: ["warn", "It was left out on purpose"],
  failed: ["bad", "It could not be indexed"],
  "not read": ["warn", "It has not been read yet"],
  deleted: ["warn", "It was removed from the index"],
  gone: ["warn", "It is gone from its source"],
  "never seen": ["warn", "It has not been seen"],
};
const HEALTH = { busy: ": indexing", good: "", warn: ": needs attention", bad: ": the server does not answer" };
const nextStatus = latest();
const nextAnswer = latest();
let timer;
let wasRunning = false;
let drawn = null;
let known = null;

export async function followStatus() {
  clearTimeout(timer);
  const signal = nextStatus();
  try {
    if (!document.hidden) render(await get("status", {}, signal));
  } catch (error) {
    if (signal.aborted) return;
    showHealth("bad");
    if (drawn !== error.message) fill(byId("jobs"), failure("The status cannot be shown", error, followStatus));
    drawn = error.message;
  }
  timer = setTimeout(followStatus, wasRunning || !byId("status").hidden ? BUSY_MS : IDLE_MS);
}

export async function showStatus({ why }, isNewView) {
  if (isNewView) {
    byId("status-title").focus();
    followStatus();
  }
  byId("place").value = why;
  const signal = nextAnswer();
  try {
    fill(byId("answers"), why && (await get("why", { place: why }, signal)).map(answer));
  } catch (error) {
    if (!signal.aborted) fill(byId("answers"), h("p.answer.bad", {}, error.message));
  }
}

function showHealth(tone) {
  byId("light").className = `light ${tone}`;
  byId("to-status").ariaLabel = byId("to-status").title = `Status${HEALTH[tone]}`;
}

const problemsOf = ({ attention, last_run, changes }) => [
  ...new Set([...attention, ...(last_run?.problems ?? []), ...(changes?.problems ?? [])]),
];

/** Not for a few files that could not be read, which most large folders have. */
const isBehind = (job) => !job.ok && (problemsOf(job).length > 0 || !job.failed.length);

function render({ sees, user, jobs }) {
  // A pass that only looks for changes is no news.
  const running = jobs.some((job) => job.state === "running" && (!job.last_run || job.progress?.counts.indexed));
  const documents = counted(jobs.reduce((sum, job) => sum + job.documents, 0), "document");
  showHealth(jobs.some((job) => !job.ok) ? "warn" : running ? "busy" : "good");
  for (const notice of document.querySelectorAll(".trouble")) notice.hidden = !jobs.some(isBehind);
  byId("user").textContent = user ?? "";
  byId("sees").textContent = { own: `Only what ${user} may read is counted.`, public: "Only what everybody may read is counted." }[sees] ?? "";
  byId("holdings").textContent = running
    ? `Indexing: ${documents} so far. You can search already.`
    : jobs.length
      ? `${documents} in ${new Intl.ListFormat("en").format(new Set(jobs.map((job) => job.name)))}`
      : "Type a few words, or a whole question.";
  byId("indexing").hidden = !running;
  byId("indexing").textContent = `Still indexing, with ${documents} so far. More results may come.`;
  const runs = jobs.flatMap((job) => [job.last_run, job.changes]);
  const changed = Math.max(0, ...runs.filter((run) => run?.counts.indexed || run?.counts.deleted).map((run) => run.started));
  refreshResults(running || wasRunning || (known && (documents !== known.documents || changed > known.changed)));
  known = { documents, changed };
  wasRunning = running;
  if (drawn !== (drawn = JSON.stringify(jobs))) showJobs(jobs);
}

/** What the user has unfolded stays so, and keeps the focus. */
function showJobs(jobs) {
  const groups = () => [...byId("jobs").querySelectorAll("details")];
  const open = new Set(groups().filter((each) => each.open).map((each) => each.dataset.key));
  const focused = document.activeElement.closest("details")?.dataset.key;
  const none = h("p", {}, "This server has no record of a job that fills the index.");
  fill(byId("jobs"), jobs.length ? jobs.map(jobCard) : placeholder("alert", "No jobs", none));
  for (const group of groups()) {
    group.open = open.has(group.dataset.key);
    if (group.dataset.key === focused) group.firstChild.focus();
  }
}

function jobCard(job) {
  const tone = !job.ok ? "warn" : job.state === "running" ? "busy" : "good";
  const isWaiting = job.next_pass && !job.progress && job.state !== "stopped";
  return h(
    "article.card",
    {},
    h("div.row", {}, h("h2", {}, job.name), h("span.state", {}, h(`span.light.${tone}`), sentence(job.state))),
    h("p.path", {}, job.sources.join(", ")),
    job.progress && progressBar(job.name, job.progress.remaining),
    h(
      "dl.figures",
      {},
      figure("Documents", job.documents.toLocaleString()),
      job.progress && figure("This run", `Since ${moment(job.progress.started)}`, counts(job.progress)),
      job.progress?.remaining && remaining(job.progress.remaining),
      job.last_run && figure("Last run", moment(job.last_run.started), counts(job.last_run)),
      job.changes && figure("Last change", moment(job.changes.started), counts(job.changes)),
      isWaiting && figure("Next run", moment(job.next_pass), job.watching && "Changes are followed meanwhile"),
    ),
    problemsOf(job).map((problem) => h("p.answer.bad", {}, problem)),
    causes(job, "failed", "Could not be indexed"),
    causes(job, "warnings", "Not read in full"),
    causes(job, "truncated", "Cut short"),
  );
}

const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const moment = (seconds) => new Date(seconds * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
const figure = (name, value, detail) =>
  h("div", {}, h("dt", {}, name), h("dd", {}, value), detail && h("dd.muted", {}, detail));

/** Without a total, the bar only shows that work goes on. */
function progressBar(name, left) {
  const share = left && !left.at_least && { value: `${left.done}`, max: left.done + (left.passages || left.resources) };
  return h("progress", { "aria-label": `Indexing ${name}`, ...share });
}

function remaining({ resources, passages, seconds, at_least }) {
  const time = seconds > 90 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds)} s`;
  const amount = passages ? counted(passages, "passage") : counted(resources, "item");
  return figure("To go", at_least ? `At least ${amount}` : amount, seconds !== null && `${at_least ? "At least" : "About"} ${time}`);
}

function counts(run) {
  const present = Object.entries(run.counts).filter(([, count]) => count);
  return present.map(([name, count]) => `${count.toLocaleString()} ${name}`).join(", ");
}

function causes(job, kind, title) {
  const group = ({ reason, cure, count, examples }) =>
    h(
      "details.cause",
      { "data-key": `${job.id} ${kind} ${reason}` },
      h("summary", {}, h("span", {}, sentence(reason)), " ", h("span.count", {}, counted(count, "item"))),
      cure && h("p", {}, h("strong", {}, "What helps: "), cure),
      h("ul", {}, examples.map((uri) => h("li.path", {}, uri))),
      count > examples.length && h("p.muted", {}, `And ${(count - examples.length).toLocaleString()} more.`),
    );
  return job[kind].length && [h("h3", {}, title), job[kind].map(group)];
}

function answer({ uri, state, reason, warning, truncated }) {
  const [tone, verdict] = VERDICTS[state] ?? ["warn", sentence(state)];
  const details = [reason, warning, truncated && "its text was cut at the character limit"];
  return h(
    `div.answer.${warning || truncated ? "warn" : tone}`,
    {},
    h("strong", {}, warning ? `${verdict}, with a warning` : verdict),
    details.map((detail) => detail && h("p", {}, sentence(detail))),
    h("p.path", {}, uri),
  );
}

byId("why").addEventListener("submit", (event) => {
  event.preventDefault();
  go(address({ why: byId("place").value }));
});
document.addEventListener("visibilitychange", followStatus);
