// A reporter for `node --test`, which writes one line for each test.
const fs = require("fs");
const path = require("path");
const url = require("url");
const plan = require("./plan.json");

module.exports = async function* report(events) {
  const out = path.join(plan.out, `tests-node-${process.pid}.jsonl`);
  const note = (fields) => fs.appendFileSync(out, JSON.stringify(fields) + "\n");
  const suites = [];
  const errors = {};
  note({ event: "begin" });
  for await (const { type, data } of events) {
    const full = data && data.file ? (data.file.startsWith("file:") ? url.fileURLToPath(data.file) : data.file) : "";
    const file = full && path.relative(plan.root, full);
    if (type === "test:stderr") errors[file] = ((errors[file] || "") + data.message).slice(-4000);
    if (type === "test:dequeue") note({ event: "start", name: data.name });
    if (type === "test:start") suites.splice(data.nesting, Infinity, data.name);
    if (type !== "test:pass" && type !== "test:fail") continue;
    const { error, duration_ms: milliseconds = 0 } = data.details;
    const isFile = path.resolve(data.name) === full; // it had no tests, or it ended before it reported them
    if (error ? error.failureType === "subtestsFailed" : isFile || data.details.type === "suite") continue;
    const cause = error && (error.cause || error);
    note({
      name: isFile ? file : [file, ...suites.slice(0, data.nesting), data.name].join(" > "),
      file,
      title: isFile ? "" : data.name,
      state: data.skip !== undefined || data.todo !== undefined ? "skipped" : error ? "failed" : "passed",
      output: error ? String((isFile && errors[file]) || cause.stack || cause).slice(0, 4000) : "",
      seconds: milliseconds / 1000,
    });
  }
  note({ event: "end" });
};
