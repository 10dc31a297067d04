// A reporter for `node --test`, which writes one line for each test.
const path = require("path");
const url = require("url");
const { plan, note } = require("./node_notes.cjs");

module.exports = async function* report(events) {
  const suites = [];
  const errors = {};
  note({ event: "begin" });
  if (process.execArgv.some((word) => word.startsWith("--test-rerun-failures"))) note({ event: "flaw", flaw: "picks-tests" });
  for await (const { type, data } of events) {
    const full = data && data.file ? (data.file.startsWith("file:") ? url.fileURLToPath(data.file) : data.file) : "";
    const file = full && path.relative(plan.root, full);
    if (type === "test:stderr") errors[file] = ((errors[file] || "") + data.message).slice(-4000);
    if (type === "test:dequeue") note({ event: "start", name: data.name });
    if (type === "test:complete") note({ event: "finish", name: data.name });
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
      state: data.skip !== undefined || data.todo !== undefined || (data.expectFailure && !error) ? "skipped" : error ? "failed" : "passed",
      output: error ? String((isFile && errors[file]) || cause.stack || cause).slice(0, 4000) : "",
      seconds: milliseconds / 1000,
      is_xfail: data.todo !== undefined || Boolean(data.expectFailure),
    });
  }
  note({ event: "end" });
};
