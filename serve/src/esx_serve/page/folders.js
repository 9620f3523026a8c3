// The folder facet. The server counts each folder's own files, and a filter takes in those below too.

export const MOST_FOLDERS = 1000;
const MOST_SHOWN = 100;

/** The folders one step below the one that holds them all, each with its `path`, `label` and `count`. */
export function foldersOf(counts) {
  const all = Object.entries(counts).map(([path, count]) => ({ steps: stepsOf(path), count }));
  const isWhole = all.length < MOST_FOLDERS;
  const depth = sharedSteps(all);
  const groups = new Map();
  for (const folder of all) {
    const step = folder.steps[depth];
    if (!groups.has(step)) groups.set(step, []);
    groups.get(step).push(folder);
  }
  if (all.length > 1) groups.delete(undefined);
  return [...groups.values()]
    .map((group) => {
      // Steps that offer no choice are taken at once.
      const steps = group[0].steps.slice(0, isWhole || !depth ? sharedSteps(group) : depth + 1);
      const label = steps.slice(Math.min(depth, steps.length - 1)).join("");
      const sum = group.reduce((sum, each) => sum + each.count, 0);
      const count = `${sum.toLocaleString()}${isWhole ? "" : "+"}`;
      return { path: steps.join(""), label: depth ? withoutSlash(label) : label, sum, count };
    })
    .sort((one, other) => other.sum - one.sum || one.label.localeCompare(other.label, [], { numeric: true }))
    .slice(0, MOST_SHOWN);
}

export const lastName = (path) => withoutSlash(stepsOf(path).at(-1));

const withoutSlash = (step) => step.replace(/^[/\\](?=.)/, "");

/** Each step keeps the slash before it. Only on Windows is a backslash one. */
const stepsOf = (path) =>
  path.match(/^([A-Za-z]:[/\\]|\\\\)/.test(path) ? /[/\\]*[^/\\]+/g : /^[\w+.-]+:\/\/[^/]*|\/*[^/]+/g) ?? [path];

function sharedSteps(folders) {
  const steps = folders[0]?.steps ?? [];
  const parting = steps.findIndex((step, at) => folders.some((each) => each.steps[at] !== step));
  return parting < 0 ? steps.length : parting;
}
