// Loaded into Node. It makes Jest, Vitest and Mocha follow the plan and report, and keeps `node --test` to its files.
// Where only some tests are asked for, it leaves out the linters that a script runs beside them.
const fs = require("fs");
const path = require("path");
const { plan, note, isSelected, inOrder } = require("./node_notes.cjs");

const NESTED = "SISYPHUS_INSIDE_TESTS"; // a runner that a test starts reports nothing
const MOST_PATTERNS = 200; // with more changed files, every file that is loaded is measured
const LINTERS = ["eslint", "prettier", "standard", "stylelint", "xo"];
const REWRITES = /^(--fix|--write|-w)$/;
const script = fs.existsSync(process.argv[1] || "") ? fs.realpathSync(process.argv[1]) : "";
const absolute = (file) => path.join(plan.root, file);
const selected = plan.selection && Object.keys(plan.selection).map(absolute);
const changed = Object.keys(plan.lines).filter((file) => /\.[cm]?[jt]sx?$/.test(file));
const measures = changed.length > 0 && !process.argv.some((word) => /^--(coverage|collectCoverage)/.test(word));

function begin() {
  process.env[NESTED] = "1";
  const base = path.join(plan.out, `js-${process.pid}`);
  fs.writeFileSync(`${base}.begun`, process.cwd());
  return base;
}

function add(...words) {
  const end = process.argv.indexOf("--");
  process.argv.splice(end < 0 ? process.argv.length : end, 0, ...words);
}

// Takes flags from the command line. The word after one goes too, if it matches `value`.
function drop(flags, value = /$^/) {
  for (let at = process.argv.length - 1; at > 1; at--) {
    const [flag, given] = process.argv[at].split("=");
    const next = process.argv[at + 1];
    if (flags.includes(flag)) process.argv.splice(at, given === undefined && next && value.test(next) ? 2 : 1);
  }
}

// Returns the package at the end of a chain of dependencies, or nothing.
function resolve(start, ...names) {
  try {
    return names.reduce((from, name) => path.dirname(require.resolve(`${name}/package.json`, { paths: [from] })), start);
  } catch {
    return "";
  }
}

// Coverage patterns start at the runner's root, which its settings may put anywhere. So each ending of a path is given.
function coveragePatterns() {
  if (changed.length > MOST_PATTERNS) return [];
  return changed.flatMap((file) => {
    const parts = file.replace(/[^\w/.-]/g, "?").split("/");
    return parts.map((_, start) => parts.slice(start).join("/"));
  });
}

function askJest() {
  const base = begin();
  drop(["-u", "--update-snapshot", "-o", "--onlyChanged", "--only-changed", "-f", "--onlyFailures", "--only-failures"]);
  drop(["--lastCommit", "--last-commit", "--changedFilesWithAncestor", "--changed-files-with-ancestor"]);
  drop(["--changedSince", "--changed-since"], /^[^-]/);
  drop(["--bail", "-b"], /^\d+$/);
  add("--all", "--ci", "--bail=false");
  add("--reporters=default", `--reporters=${path.join(__dirname, "jest_reporter.cjs")}`);
  // With a project's own `--json`, the results would bury the failures in the check's output.
  if (!process.argv.some((word) => /^--output-?file/i.test(word))) add(`--outputFile=${base}.json`);
  if (selected) {
    const version = parseInt(require(path.join(script, "../../package.json")).version);
    const option = version >= 30 ? "--testPathPatterns" : "--testPathPattern";
    add("--passWithNoTests", ...selected.map((file) => `${option}=${file.replace(/[^\w/]/g, "\\$&")}$`));
  }
  if (plan.first.length) orderJest();
  if (measures) {
    add("--coverage", "--coverageProvider=v8", "--coverageReporters=lcovonly", "--coverageThreshold={}");
    add(`--coverageDirectory=${base}`, "--coveragePathIgnorePatterns=/node_modules/");
    add(...coveragePatterns().map((pattern) => `--collectCoverageFrom=${pattern}`));
  }
}

// A project with a sequencer of its own keeps its order.
function orderJest() {
  const cli = resolve(path.dirname(script), "jest-cli");
  const sequencer = cli && resolve(cli, "jest-config", "@jest/test-sequencer");
  if (!sequencer) return;
  const { prototype } = require(sequencer).default;
  const { sort } = prototype;
  prototype.sort = function (tests) {
    return inOrder(sort.call(this, tests), (test) => test.path);
  };
}

function askVitest() {
  const base = begin();
  drop(["-u", "--update"], /^(all|new|none|true)$/);
  drop(["--changed"], /^(?!-|run$)/);
  drop(["--lastFailed", "--last-failed", "--sinceLastRun", "--since-last-run"]);
  drop(["--bail"], /^\d+$/);
  add("--bail=0");
  add("--reporter=default", `--reporter=${path.join(__dirname, "vitest_reporter.mjs")}`);
  if (selected) add("--passWithNoTests", ...selected);
  const provider = ["v8", "istanbul"].find((name) => resolve(process.cwd(), `@vitest/coverage-${name}`));
  if (measures && provider) {
    add("--coverage.enabled", `--coverage.provider=${provider}`, "--coverage.reporter=lcovonly");
    add("--coverage.reportOnFailure", `--coverage.reportsDirectory=${base}`);
    add(...coveragePatterns().map((pattern) => `--coverage.include=${pattern}`));
    add(...["lines", "functions", "branches", "statements"].map((kind) => `--coverage.thresholds.${kind}=0`));
  }
}

// One that a test or a tool starts is not the script's own, and one that rewrites files may change what the tests see.
function isScriptsLinter() {
  const name = linterOfThisProcess() || (onlyLints(scriptThatNpmWillRun()) && "npm");
  const words = (process.env.npm_lifecycle_script || plan.command).split(/[\s/;&]+/);
  const rewrites = process.argv.some((word) => REWRITES.test(word));
  return words.includes(name) && !words.some((word) => /[|>]/.test(word)) && !rewrites;
}

function linterOfThisProcess() {
  const [, name] = /\/node_modules\/([^/]+)\/(bin\/|(dist\/)?cli\.js$)/.exec(script) || [];
  return LINTERS.includes(name) && name;
}

// Returns the text of NAME where this process is a plain `npm run NAME`. Starting npm costs as much as many a test run.
function scriptThatNpmWillRun() {
  const [verb, name, ...options] = process.argv.slice(2);
  if (!script.endsWith("/npm/bin/npm-cli.js") || verb !== "run" || options.length) return "";
  try {
    const { scripts } = JSON.parse(fs.readFileSync("package.json", "utf8"));
    return scripts[`pre${name}`] || scripts[`post${name}`] ? "" : String(scripts[name]);
  } catch {
    return ""; // npm says what is wrong
  }
}

function onlyLints(command) {
  const words = command.split(/\s+/);
  return LINTERS.includes(words[0]) && !/[;&|>`$\n]/.test(command) && !words.some((word) => REWRITES.test(word));
}

if (process.env[NESTED] === "node" && process.env.NODE_TEST_CONTEXT) {
  process.env[NESTED] = "1";
  if (!isSelected(script)) process.exit(0);
} else if (!process.env[NESTED]) {
  plan.snapshot_variables.forEach((name) => delete process.env[name]);
  drop(plan.snapshot_flags);
  if (plan.leaves_out_linters && isScriptsLinter()) {
    note({ event: "linter left out" });
    process.exit(0);
  } else if (/\/jest(-cli)?\/bin\/jest\.js$/.test(script)) {
    askJest();
  } else if (/\/vitest\/vitest\.mjs$/.test(script)) {
    askVitest();
  } else if (/\/mocha\/(bin\/_?mocha(\.js)?|lib\/cli\/cli\.js)$/.test(script)) {
    require("./mocha_reporter.cjs")(script.replace(/\/(bin|lib\/cli)\/[^/]+$/, ""), changed.length > 0);
  } else if (/\/node_modules\/(ava|playwright|@playwright\/test)\//.test(script)) {
    drop(["-u", "--last-failed", "--only-changed"]);
  }
}
