"""Each further ecosystem, with its real tools: make test ARGS="-m toolchains"."""

# ruff: noqa: E501

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from sisyphus_agents.project.python_environments import find_environment
from sisyphus_agents.protocol import events as ev
from support.model import call
from support.projects import edit, kinds, prove

pytestmark = pytest.mark.toolchains

C = {
    "calc.c": "int add(int a, int b) { return a + b; }\n",
    "tests/add.c": "int add(int, int);\nint main(void) { return add(2, 3) != 5; }\n",
}
CMAKE = C | {
    "CMakeLists.txt": "cmake_minimum_required(VERSION 3.13)\nproject(calc C)\nenable_testing()\nadd_executable(add tests/add.c calc.c)\nadd_test(NAME adds COMMAND add)\n"
}
MESON = C | {"meson.build": "project('calc', 'c')\ntest('adds', executable('add', 'tests/add.c', 'calc.c'))\n"}
RUBY = {"lib/calc.rb": "def add(a, b)\n  a + b\nend\n"}
RAKE = RUBY | {"Rakefile": "require 'rake/testtask'\nRake::TestTask.new { |t| t.pattern = 'test/test_*.rb' }\n"}
RUBY_TEST = "require '{}'\nrequire 'calc'\nclass T < {}\n  def test_adds\n    assert_equal 5, add(2, 3)\n  end\nend\n"
JAVA = {
    "src/main/java/Calc.java": "class Calc { static int add(int a, int b) { return a + b; } }\n",
    "src/test/java/CalcTest.java": "public class CalcTest { @org.junit.Test public void adds() { org.junit.Assert.assertEquals(5, Calc.add(2, 3)); } }\n",
}
PLUGINS = "".join(
    f"<plugin><artifactId>maven-{name}-plugin</artifactId><version>{version}</version></plugin>"
    for name, version in (("resources", "3.3.0"), ("compiler", "3.10.1"), ("surefire", "2.22.3"))
)
POM = (
    "<project><modelVersion>4.0.0</modelVersion><groupId>x</groupId><artifactId>x</artifactId><version>1</version>"
    "<properties><maven.compiler.source>17</maven.compiler.source><maven.compiler.target>17</maven.compiler.target></properties>"
    "<dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency></dependencies>"
    f"<build><plugins>{PLUGINS}</plugins></build></project>"
)
DEBIANS_JARS = "/usr/share/maven-repo"  # so that nothing is downloaded
PHP = {
    "src/calc.php": "<?php\nfunction add($a, $b) { return $a + $b; }\n",
    "phpunit.xml": '<phpunit bootstrap="src/calc.php" cacheResult="false"><testsuites><testsuite name="all"><directory>tests</directory></testsuite></testsuites></phpunit>',
    "tests/CalcTest.php": "<?php\nclass CalcTest extends PHPUnit\\Framework\\TestCase { function testItadds() { $this->assertSame(5, add(2, 3)); } }\n",
}
TS = {"calc.ts": "export function add(a: number, b: number) {\n  return a + b;\n}\n"}
TS_TEST = (
    'import {{ add }} from "./calc.ts";\n{}("adds", () => {{\n  if (add(2, 3) !== 5) throw new Error("wrong");\n}});\n'
)
SHELL = {"calc.sh": "a=$1 b=$2\necho $((a + b))\n", "tests/adds.sh": 'test "$(sh calc.sh 2 3)" = 5\n'}

# The program, the files with the code first, how it is set up, and whether it reports by test.
PROJECTS = {
    "cmake": ("ctest", CMAKE, "", True),
    "cmake built": ("ctest", CMAKE, "cmake -S . -B build && cmake --build build", True),
    "meson": ("meson", MESON, "", True),
    "meson built": ("meson", MESON, "meson setup build && meson compile -C build", True),
    "minitest": (
        "rake",
        RAKE | {"test/test_calc.rb": RUBY_TEST.format("minitest/autorun", "Minitest::Test")},
        "",
        True,
    ),
    "test-unit": (
        "rake",
        RAKE | {"test/test_calc.rb": RUBY_TEST.format("test/unit", "Test::Unit::TestCase")},
        "",
        True,
    ),
    "rspec": (
        "rspec",
        RUBY
        | {
            ".rspec": "",
            "spec/calc_spec.rb": "require 'calc'\nRSpec.describe('sum') { it('adds') { expect(add(2, 3)).to eq 5 } }\n",
        },
        "",
        True,
    ),
    "maven": (
        "mvn",
        JAVA | {"pom.xml": POM, ".mvn/maven.config": f"--offline\n-Dmaven.repo.local={DEBIANS_JARS}\n"},
        "",
        True,
    ),
    "gradle": (
        "gradle",
        JAVA
        | {
            "build.gradle": f"apply plugin: 'java'\nrepositories {{ maven {{ url 'file://{DEBIANS_JARS}' }} }}\ndependencies {{ testImplementation 'junit:junit:4.x' }}\n"
        },
        "",
        True,
    ),
    "phpunit": ("phpunit", PHP, "", True),
    "composer": (
        "composer",
        {name.replace("phpunit.xml", "p.xml"): text for name, text in PHP.items()}
        | {"composer.json": '{"scripts": {"test": "phpunit -c p.xml"}}'},
        "",
        True,
    ),
    "deno": ("deno", TS | {"deno.json": "{}", "calc.test.ts": TS_TEST.format("Deno.test")}, "", True),
    "bun": (
        "bun",
        TS | {"bunfig.toml": "", "calc.test.ts": 'import { test } from "bun:test";\n' + TS_TEST.format("test")},
        "",
        True,
    ),
    "just": ("just", SHELL | {"justfile": "test:\n    sh tests/adds.sh\n"}, "", False),
    "task": (
        "task",
        SHELL | {"Taskfile.yml": "version: '3'\ntasks:\n  test:\n    cmds: [sh tests/adds.sh]\n"},
        "",
        False,
    ),
}


@pytest.mark.parametrize("name", PROJECTS)
async def test_a_harmless_edit_is_passing_and_a_break_is_not(harness, name):
    program, files, set_up, by_test = PROJECTS[name]
    if not shutil.which(program) or (program in ("mvn", "gradle") and not os.path.isdir(DEBIANS_JARS)):
        pytest.skip(f"{program} is not installed")
    harness.repo.commit(files | {".gitignore": "build/\ntarget/\n.gradle/\n"})
    subprocess.run(set_up, shell=True, cwd=harness.repo.path, check=True, capture_output=True)
    code = next(iter(files))
    old, harmless, broken = (
        one.replace("a", "$a").replace("b", "$b") if code.endswith("php") else one
        for one in ("a + b", "b + a", "b - a")
    )
    edit(harness, code, old, harmless)
    proof = await prove(harness)
    assert (proof.status, proof.passed) == ("passing", by_test), proof

    edit(harness, code, harmless, broken)
    proof = await prove(harness)
    assert proof.status == "failed" and ["adds" in one for one in proof.broken] == [True] * by_test, proof
    assert harness.repo.git("status", "--porcelain") == f" M {code}\n"


async def test_a_c_file_that_no_test_builds_is_not_verified(harness):
    if not shutil.which("ctest"):
        pytest.skip("ctest is not installed")
    harness.repo.commit(CMAKE | {"spare.c": "int spare(void) { return 1; }\n"})
    edit(harness, "spare.c", "1", "2")
    assert kinds(await prove(harness)) == ["unexercised"]


async def test_git_lfs_works_in_the_sandbox(harness):
    if not shutil.which("git-lfs"):
        pytest.skip("git-lfs is not installed")
    harness.repo.git("lfs", "install", "--local")
    harness.repo.commit({".gitattributes": "*.bin filter=lfs\n", "model.bin": "weights"})
    harness.repo.write({"model.bin": "WEIGHTS"})
    harness.script("main", call("bash", command="git status --short"))
    await harness.turn(preset="standard")
    assert "M model.bin" in harness.last.all(ev.ToolFinished)[0].text


@pytest.mark.parametrize("command", ["poetry env use python3", "hatch env create"])
def test_the_environment_that_a_tool_made_is_found(harness, command):
    if not shutil.which(command.split()[0]):
        pytest.skip(f"{command.split()[0]} is not installed")
    tools = "[tool.poetry]\npackage-mode = false\n[tool.hatch.envs.default]\nskip-install = true\n"
    harness.repo.commit({"pyproject.toml": f'[project]\nname = "calc"\nversion = "1"\n{tools}'})
    subprocess.run(command.split(), cwd=harness.repo.path, check=True, capture_output=True)
    assert find_environment(harness.repo.path, harness.repo.path).is_relative_to(Path.home())
