// Loaded into Node. It asks Jest, Vitest and Mocha for their reports, and keeps `node --test` to the selected files.
const fs = require("fs");
const path = require("path");
const plan = require("./plan.json");

const NESTED = "SISYPHUS_INSIDE_TESTS"; // a runner that a test starts reports nothing
const script = fs.existsSync(process.argv[1] || "") ? fs.realpathSync(process.argv[1]) : "";
const absolute = (file) => path.join(plan.root, file);
const selected = plan.selection && Object.keys(plan.selection).map(absolute);
const changed = Object.keys(plan.lines)
  .filter((file) => /\.[cm]?[jt]sx?$/.test(file))
  .map((file) => path.relative(process.cwd(), absolute(file)));
const measures = changed.length > 0 && !process.argv.some((word) => /^--(coverage|collectCoverage)/.test(word));

function begin() {
  process.env[NESTED] = "1";
  const base = path.join(plan.out, `js-${process.pid}`);
  fs.writeFileSync(`${base}.begun`, process.cwd());
  return base;
}

function resolves(name) {
  try {
    return Boolean(require.resolve(`${name}/package.json`, { paths: [process.cwd()] }));
  } catch {
    return false;
  }
}

function add(words) {
  const end = process.argv.indexOf("--");
  process.argv.splice(end < 0 ? process.argv.length : end, 0, ...words);
}

if (process.env[NESTED] === "node" && process.env.NODE_TEST_CONTEXT) {
  process.env[NESTED] = "1";
  if (selected && !selected.includes(script)) process.exit(0);
} else if (!process.env[NESTED] && /\/jest(-cli)?\/bin\/jest\.js$/.test(script)) {
  const base = begin();
  add(["--json", `--outputFile=${base}.json`, "--ci"]);
  if (selected) add(["--passWithNoTests", ...selected.map((file) => `--testPathPattern${plural()}=${escaped(file)}$`)]);
  if (measures) {
    add(["--coverage", "--coverageProvider=v8", "--coverageReporters=lcovonly", "--coverageThreshold={}"]);
    add([`--coverageDirectory=${base}`, ...changed.map((file) => `--collectCoverageFrom=${file}`)]);
  }
} else if (!process.env[NESTED] && /\/vitest\/vitest\.mjs$/.test(script)) {
  const base = begin();
  add(["--reporter=default", "--reporter=json", `--outputFile.json=${base}.json`]);
  if (selected) add(["--passWithNoTests", ...selected]);
  const provider = ["v8", "istanbul"].find((name) => resolves(`@vitest/coverage-${name}`));
  if (measures && provider) {
    add(["--coverage.enabled", `--coverage.provider=${provider}`, "--coverage.reporter=lcovonly"]);
    add(["--coverage.reportOnFailure", `--coverage.reportsDirectory=${base}`]);
    add(changed.map((file) => `--coverage.include=${file}`));
    add(["lines", "functions", "branches", "statements"].map((kind) => `--coverage.thresholds.${kind}=0`));
  }
} else if (!process.env[NESTED] && /\/mocha\/(bin\/_?mocha(\.js)?|lib\/cli\/cli\.js)$/.test(script)) {
  require("./mocha_reporter.cjs")(script.replace(/\/(bin|lib\/cli)\/[^/]+$/, ""), changed.length > 0);
}

function escaped(text) {
  return text.replace(/[^\w/]/g, "\\$&");
}

// Jest 30 renamed the option.
function plural() {
  return parseInt(require(path.join(script, "../../package.json")).version) >= 30 ? "s" : "";
}
