// Listens to Mocha's runner beside the project's own reporter, and writes one line for each test.
const fs = require("fs");
const path = require("path");
const plan = require("./plan.json");

module.exports = function attach(mocha, measures) {
  const out = path.join(plan.out, `tests-node-${process.pid}.jsonl`);
  const { appendFileSync, writeFileSync, mkdirSync } = fs; // tests may stub these
  const stringify = JSON.stringify;
  const note = (fields) => appendFileSync(out, stringify(fields) + "\n");
  const result = (state) => (test, error) => {
    const file = test.file ? path.relative(plan.root, test.file) : "";
    const name = [file, ...test.titlePath()].filter(Boolean).join(" > ");
    const output = error ? String(error.stack || error).slice(0, 4000) : "";
    note({ name, file, title: test.title, state, output, seconds: (test.duration || 0) / 1000 });
  };

  const profiler = measures && process.features.inspector && new (require("inspector").Session)();
  if (profiler) {
    profiler.connect();
    profiler.post("Profiler.enable");
    profiler.post("Profiler.startPreciseCoverage", { callCount: true, detailed: true });
  }

  const { Runner } = require(mocha);
  const run = Runner.prototype.run;
  Runner.prototype.run = function (...rest) {
    Runner.prototype.run = run; // a runner that a test starts reports nothing
    process.env.SISYPHUS_INSIDE_TESTS = "1";
    note({ event: "begin" });
    this.on("test", (test) => note({ event: "start", name: test.title }));
    this.on("pass", result("passed")).on("fail", result("failed")).on("pending", result("skipped"));
    this.on("end", () => {
      note({ event: "end" });
      if (!profiler) return;
      profiler.post("Profiler.takePreciseCoverage", (error, coverage) => {
        if (error) return;
        mkdirSync(path.join(plan.out, "v8"), { recursive: true });
        writeFileSync(path.join(plan.out, "v8", `mocha-${process.pid}.json`), stringify(coverage));
      });
    });
    return run.apply(this, rest);
  };
};
