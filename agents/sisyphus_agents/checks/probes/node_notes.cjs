// What our Node scripts share: the plan, and the files in which they write down what happens.
const { appendFileSync, openSync, writeSync } = require("fs"); // taken now, since tests may stub them
const { stringify } = JSON;
const path = require("path");
const plan = require("./plan.json");

const ranks = new Map(plan.first.map((file, rank) => [file, rank]));
const relativePaths = new Map();
let report; // it stays open, since a suite may write thousands of lines

function relative(file) {
  if (!file) return "";
  if (!path.isAbsolute(file)) return path.relative(plan.root, file);
  if (!relativePaths.has(file)) relativePaths.set(file, path.relative(plan.root, file));
  return relativePaths.get(file);
}

const nameOf = (file, titles) => [relative(file), ...titles].filter(Boolean).join(" > ");
const isSelected = (file) => !plan.selection || relative(file) in plan.selection;

// Writes down an event, or a test's result.
function note(fields) {
  const line = stringify(fields) + "\n";
  report = report || openSync(path.join(plan.out, `tests-node-${process.pid}.jsonl`), "a");
  writeSync(report, line);
  if (fields.state === "failed") appendFileSync(path.join(plan.out, "failures.jsonl"), line);
}

// `titles` are those of the test's suites, and then its own. A file that did not load has none.
function noteResult(file, titles, { output, milliseconds, ...rest }) {
  note({
    name: nameOf(file, titles),
    file: relative(file),
    title: titles[titles.length - 1] || "",
    output: String(output || "").slice(0, 4000),
    seconds: (milliseconds || 0) / 1000,
    ...rest,
  });
}

// Puts those that the plan wants first in front, and keeps the order of the rest.
function inOrder(items, fileOf) {
  const rank = (item) => ranks.get(relative(fileOf(item))) ?? ranks.size;
  return [...items].sort((one, other) => rank(one) - rank(other));
}

module.exports = { plan, note, noteResult, nameOf, isSelected, inOrder };
