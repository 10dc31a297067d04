"""One small project in several ecosystems: `fee` rounds down, so its test `begun` fails."""

# ruff: noqa: E501

import json
import os
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest

from sisyphus_agents.engine.check import check
from support import project_python

RUSTUP_HOME = os.environ.get("RUSTUP_HOME") or str(Path.home() / ".rustup")  # before a test gets its own home


class Project(NamedTuple):
    program: str
    files: dict[str, str]
    code: str
    tests: str
    fix: tuple[str, str]
    loosen: tuple[str, str]
    unused: str  # a function that no test calls


_PYTHON = "def fee(grams):\n    return grams // 1000\n"
_PYTHON_FIX, _PYTHON_UNUSED = ("grams // 1000", "(grams + 999) // 1000"), "\n\ndef spare():\n    return 1\n"
_JS_FIX, _JS_UNUSED = ("floor", "ceil"), "function spare() {\n  return 1;\n}\n"
_JS = "function fee(grams) {\n  return Math.floor(grams / 1000);\n}\n"
_EXPECT = 'test("whole", () => {\n  expect(fee(2000)).toBe(2);\n});\ntest("begun", () => {\n  expect(fee(1500)).toBe(2);\n});\n'


def _node(program, script, code, tests, loosen=("1500)).toBe(2)", "1500)).toBeTruthy()"), **more):
    manifest = json.dumps({"scripts": {"test": script}, **more})
    files = {"package.json": manifest, "fee.js": code, "fee.test.js": tests, ".gitignore": "node_modules\n"}
    return Project(program, files, "fee.js", "fee.test.js", _JS_FIX, loosen, _JS_UNUSED)


PROJECTS = {
    "pytest": Project(
        "python3",
        {
            "pytest.ini": "[pytest]\n",
            "fee.py": _PYTHON,
            "test_fee.py": "from fee import fee\n\n\ndef test_whole():\n    assert fee(2000) == 2\n\n\n"
            "def test_begun():\n    assert fee(1500) == 2\n",
        },
        *("fee.py", "test_fee.py", _PYTHON_FIX, ("(1500) == 2", "(1500) > 0"), _PYTHON_UNUSED),
    ),
    "unittest": Project(
        "make",
        {
            "Makefile": "test:\n\tpython3 -m unittest\n",
            "fee.py": _PYTHON,
            "test_fee.py": "import unittest\nfrom fee import fee\n\n\nclass Fee(unittest.TestCase):\n"
            "    def test_whole(self):\n        assert fee(2000) == 2\n\n"
            "    def test_begun(self):\n        assert fee(1500) == 2\n",
        },
        *("fee.py", "test_fee.py", _PYTHON_FIX, ("(1500) == 2", "(1500) > 0"), _PYTHON_UNUSED),
    ),
    "node": _node(
        "npm",
        "node --test",
        _JS + "exports.fee = fee;\n",
        'const { test } = require("node:test");\nconst assert = require("assert");\nconst { fee } = require("./fee");\n'
        'test("whole", () => {\n  assert(fee(2000) == 2);\n});\ntest("begun", () => {\n  assert(fee(1500) == 2);\n});\n',
        ("(1500) == 2", "(1500) > 0"),
    ),
    "jest": _node("jest", "jest", _JS + "exports.fee = fee;\n", 'const { fee } = require("./fee");\n' + _EXPECT),
    "mocha": _node(
        "mocha",
        "mocha fee.test.js",
        _JS + "exports.fee = fee;\n",
        'const assert = require("assert");\nconst { fee } = require("./fee");\n'
        'it("whole", () => {\n  assert(fee(2000) == 2);\n});\nit("begun", () => {\n  assert(fee(1500) == 2);\n});\n',
        ("(1500) == 2", "(1500) > 0"),
    ),
    "vitest": _node(
        "vitest",
        "vitest",
        "export " + _JS,
        'import { test, expect } from "vitest";\nimport { fee } from "./fee.js";\n' + _EXPECT,
        type="module",
    ),
    "cargo": Project(
        "cargo",
        {
            ".gitignore": "target/\nCargo.lock\n",
            "Cargo.toml": '[package]\nname = "fee"\nversion = "1.0.0"\nedition = "2021"\n[lib]\ndoctest = false\n',
            "src/lib.rs": "pub fn fee(grams: u32) -> u32 {\n    grams / 1000\n}\n\n#[cfg(test)]\nmod tests {\n"
            "    use super::*;\n\n    #[test]\n    fn whole() {\n        assert!(fee(2000) == 2);\n    }\n\n"
            "    #[test]\n    fn begun() {\n        assert!(fee(1500) == 2);\n    }\n}\n",
        },
        *("src/lib.rs", "src/lib.rs", ("grams / 1000", "(grams + 999) / 1000"), ("(1500) == 2", "(1500) > 0"), ""),
    ),
    "go": Project(
        "go",
        {
            "go.mod": "module example.com/fee\n\ngo 1.19\n",
            "fee.go": "package fee\n\nfunc Fee(grams int) int {\n\treturn grams / 1000\n}\n",
            "fee_test.go": 'package fee\n\nimport "testing"\n\nfunc TestWhole(t *testing.T) {\n\tif Fee(2000) != 2 {\n'
            "\t\tt.Fail()\n\t}\n}\n\nfunc TestBegun(t *testing.T) {\n\tif Fee(1500) != 2 {\n\t\tt.Fail()\n\t}\n}\n",
        },
        *("fee.go", "fee_test.go", ("grams / 1000", "(grams + 999) / 1000"), ("(1500) != 2", "(1500) < 1")),
        "\nfunc Spare() int {\n\treturn 1\n}\n",
    ),
}
PYTEST = PROJECTS["pytest"]


def set_up(harness, monkeypatch, project, files=(), python_packages=()):
    project_python.put_on_path(monkeypatch, *python_packages)
    monkeypatch.setenv("RUSTUP_HOME", RUSTUP_HOME)
    if not (program := shutil.which(project.program)):
        pytest.skip(f"{project.program} is not installed")
    harness.repo.commit(project.files | dict(files))
    if project.program in ("jest", "vitest", "mocha"):
        (harness.repo.path / "node_modules").mkdir()
        for package in Path(program).parent.parent.iterdir():
            if package.name == ".bin" or not package.name.startswith("."):
                (harness.repo.path / "node_modules" / package.name).symlink_to(package)


def edit(harness, path, old, new):
    text = harness.repo.read(path).decode()
    assert old in text
    harness.repo.write({path: text.replace(old, new, 1)})


async def prove(harness, base=None, **options):
    """The proof of the working tree, as `sisyphus check` makes it."""
    return (await check(harness.options(unattended=True, **options), base, False, lambda event: None)).proof


def kinds(proof):
    return [finding.kind for finding in proof.findings]
