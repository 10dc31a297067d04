// A reporter for Jest, which writes one line for each test.
const { note, noteResult, nameOf } = require("./node_notes.cjs");

const titlesOf = (test) => [...test.ancestorTitles, test.title];

function stateOf(test) {
  if (test.status === "failed") return "failed";
  return test.status === "passed" && !test.failing ? "passed" : "skipped";
}

module.exports = class {
  onRunStart() {
    note({ event: "begin" });
  }

  onTestFileStart({ path }) {
    note({ event: "start", name: nameOf(path, []) });
  }

  onTestCaseStart({ path }, test) {
    note({ event: "start", name: nameOf(path, titlesOf(test)) });
  }

  onTestFileResult({ path }, { testResults: tests, testExecError, failureMessage }) {
    note({ event: "finish", name: nameOf(path, []) });
    for (const test of tests) {
      noteResult(path, titlesOf(test), {
        state: stateOf(test),
        output: (test.failureMessages || []).join("\n"),
        milliseconds: test.duration,
        is_xfail: Boolean(test.failing),
        was_retried: test.invocations > 1,
      });
    }
    if (testExecError && tests.every((test) => test.status !== "failed")) {
      noteResult(path, [], { state: "failed", output: failureMessage || testExecError.message });
    }
  }

  onRunComplete() {
    note({ event: "end" });
  }
};
