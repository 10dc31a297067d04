// A reporter for Vitest, which writes one line for each test. It reads tasks, whose form all versions share.
import notes from "./node_notes.cjs";

const { plan, note, noteResult, nameOf, inOrder } = notes;
const isSuite = (task) => Array.isArray(task.tasks);
const fileOf = (task) => task.filepath || task.file.filepath;
const errorsOf = (task) => (task.result?.errors || []).map((error) => error.stack || error.message).join("\n");
const hasFailed = (task) => task.result?.state === "fail";
const testsIn = (task) => (isSuite(task) ? task.tasks.flatMap(testsIn) : [task]);
const suitesIn = (task) => (isSuite(task) ? [task, ...task.tasks.flatMap(suitesIn)] : []);

function titlesOf(task) {
  if (!task || task.filepath) return [];
  return [...titlesOf(task.suite), task.name];
}

function noteTest(test) {
  const hasPassed = test.result?.state === "pass" && !test.fails;
  noteResult(fileOf(test), titlesOf(test), {
    state: hasFailed(test) ? "failed" : hasPassed ? "passed" : "skipped",
    output: hasFailed(test) ? errorsOf(test) : "",
    milliseconds: test.result?.duration,
    is_xfail: Boolean(test.fails),
    was_retried: test.result?.retryCount > 0,
  });
}

export default class {
  noted = new Set();

  // The settings may come from a file, so they are put right here and not on the command line.
  onInit(vitest) {
    const { config } = vitest;
    config.snapshotOptions.updateSnapshot = "none";
    config.changed = false;
    const Sequencer = config.sequence.sequencer;
    if (plan.first.length && Sequencer.name === "BaseSequencer") {
      config.sequence.sequencer = class extends Sequencer {
        async sort(files) {
          return inOrder(await super.sort(files), (file) => file.moduleId || file[1]);
        }
      };
    }
    note({ event: "begin" });
    // Before version 3, it tells no reporter when it finds no test file.
    process.on("exit", (code) => code === 0 && !vitest.state.getFiles().length && note({ event: "end" }));
  }

  onTestModuleStart({ task }) {
    note({ event: "start", name: nameOf(fileOf(task), []) });
  }

  onTestCaseReady({ task }) {
    note({ event: "start", name: nameOf(fileOf(task), titlesOf(task)) });
  }

  onTestModuleEnd({ task }) {
    this.noteFile(task);
  }

  onTestRunEnd(modules) {
    this.onFinished(modules.map((module) => module.task));
  }

  // Before version 3, this is the only one that is called.
  onFinished(files = []) {
    files.forEach((file) => this.noteFile(file));
    const isCutShort = files.flatMap(testsIn).some((test) => test.result?.state === "run");
    if (!isCutShort) note({ event: "end" });
  }

  noteFile(file) {
    if (this.noted.has(file.id)) return;
    this.noted.add(file.id);
    note({ event: "finish", name: nameOf(file.filepath, []) });
    const tests = testsIn(file);
    tests.forEach(noteTest);
    if (hasFailed(file) && !tests.some(hasFailed)) {
      noteResult(file.filepath, [], { state: "failed", output: suitesIn(file).map(errorsOf).join("\n").trim() });
    }
  }
}
