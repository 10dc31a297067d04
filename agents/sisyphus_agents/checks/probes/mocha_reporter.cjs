// Listens to Mocha's runner beside the project's own reporter, and writes one line for each test.
const fs = require("fs");
const path = require("path");
const { plan, note, noteResult, nameOf, isSelected, inOrder } = require("./node_notes.cjs");

function goOnAfterFailures(suite) {
  suite.bail(false);
  suite.suites.forEach(goOnAfterFailures);
}

function followPlan(root) {
  const chosen = (parts) => inOrder(parts.filter((part) => isSelected(part.file)), (part) => part.file);
  root.suites = chosen(root.suites);
  root.tests = chosen(root.tests);
  goOnAfterFailures(root);
}

const result = (state) => (test, error) =>
  noteResult(test.file, test.titlePath(), {
    state,
    output: error ? error.stack || error : "",
    milliseconds: test.duration,
    was_retried: test.currentRetry() > 0,
  });

module.exports = function attach(mocha, measures) {
  const { writeFileSync, mkdirSync } = fs; // tests may stub these
  const stringify = JSON.stringify;

  const profiler = measures && process.features.inspector && new (require("inspector").Session)();
  if (profiler) {
    profiler.connect();
    profiler.post("Profiler.enable");
    profiler.post("Profiler.startPreciseCoverage", { callCount: false, detailed: true });
  }

  const { Runner } = require(mocha);
  const run = Runner.prototype.run;
  Runner.prototype.run = function (...rest) {
    Runner.prototype.run = run; // a runner that a test starts reports nothing
    process.env.SISYPHUS_INSIDE_TESTS = "1";
    note({ event: "begin" });
    followPlan(this.suite);
    this.on("test", (test) => note({ event: "start", name: nameOf(test.file, test.titlePath()) }));
    this.on("pass", result("passed")).on("fail", result("failed")).on("pending", result("skipped"));
    this.on("end", () => {
      note({ event: "end" });
      if (!profiler) return;
      profiler.post("Profiler.takePreciseCoverage", (error, coverage) => {
        if (error) return;
        const names = Object.keys(plan.lines).map((file) => path.basename(file));
        const result = coverage.result.filter(({ url }) => url.includes("%") || names.includes(path.basename(url)));
        mkdirSync(path.join(plan.out, "v8"), { recursive: true });
        writeFileSync(path.join(plan.out, "v8", `mocha-${process.pid}.json`), stringify({ result }));
      });
    });
    return run.apply(this, rest);
  };
};
