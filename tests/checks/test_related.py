"""Which tests reach a change, and how long they take."""

import random

import pytest

from sisyphus_agents.checks import report
from sisyphus_agents.checks.durations import Durations
from sisyphus_agents.checks.related import related_tests
from sisyphus_agents.checks.spec import CheckSpec
from support.probing import write

PYTHON = {
    "src/shop/__init__.py": "from .money import (\n    Money,  # a class\n)\nfrom .cart import Cart\n",
    "src/shop/money/__init__.py": "from .random import Money\n",
    "src/shop/money/random.py": "",
    "src/shop/cart.py": "\ufefffrom . import money\r\nopen('rates.csv')\r\n",
    "src/shop/rates.csv": "",
    "tests/test_any.py": "import os, shop as s\n",
    "tests/test_named.py": "from shop import Money as M\n",
    "tests/test_random.py": "",
    "tests/test_stdlib.py": "import random\n",
    "tests/web/conftest.py": "import shop.cart\n",
    "tests/web/test_page.py": "",
}


@pytest.mark.parametrize(
    ("files", "changed", "expected"),
    [
        (
            PYTHON,
            "src/shop/money/random.py",
            ["tests/test_random.py", "tests/test_named.py", "tests/test_any.py", "tests/web/test_page.py"],
        ),
        (PYTHON, "tests/web/conftest.py", ["tests/web/test_page.py"]),
        (PYTHON, "tests/test_stdlib.py", ["tests/test_stdlib.py"]),
        (PYTHON, "src/shop/rates.csv", ["tests/test_any.py", "tests/test_named.py", "tests/web/test_page.py"]),
        ({"test_a.py": "import deleted\n"}, "deleted.py", ["test_a.py"]),
        (
            {
                "src/fee.ts": "",
                "src/index.ts": 'export * from "./fee.js";',
                "src/a.test.ts": 'import x from ".";\nimport y from "../src";',
                "src/b.test.ts": "import x from '@/fee';",
                "src/c.test.ts": "",
            },
            "src/fee.ts",
            ["src/b.test.ts", "src/a.test.ts"],
        ),
        (
            {
                "fee/x.go": "",
                "fee/y_test.go": "",
                "b/b.go": 'import "x.org/m/fee"',
                "b/b_test.go": "",
                "c/c_test.go": "",
            },
            "fee/x.go",
            ["fee/y_test.go", "b/b_test.go"],
        ),
        ({"lib/fee.rb": "", "spec/a_spec.rb": "require 'fee'", "spec/b_spec.rb": ""}, "lib/fee.rb", ["spec/a_spec.rb"]),
        ({"main/org/Fee.java": "", "ATest.java": "import org.Fee;"}, "main/org/Fee.java", ["ATest.java"]),
    ],
)
def test_the_nearest_tests_come_first(tmp_path, files, changed, expected):
    write(tmp_path, files)
    assert related_tests(tmp_path, [changed]) == expected


@pytest.mark.parametrize("seed", range(5))
def test_exactly_the_tests_that_reach_a_change_are_related(tmp_path, seed):
    chance = random.Random(seed)
    imports = {number: chance.sample(range(20), chance.randrange(3)) for number in range(20)}
    write(tmp_path, {f"m{number}.py": "".join(f"import m{n}\n" for n in own) for number, own in imports.items()})
    write(tmp_path, {f"test_{number}.py": f"from m{number} import x\n" for number in imports})
    reaching = {0}
    for _ in imports:
        reaching |= {number for number, own in imports.items() if reaching.intersection(own)}
    assert set(related_tests(tmp_path, ["m0.py"])) == {f"test_{number}.py" for number in reaching}


def test_a_suite_is_estimated_by_its_size_and_then_by_its_last_run(tmp_path):
    write(tmp_path, {"test_a.py": "#" * 50_000, "test_b.py": "#" * 500_000, "test_c.py": "#" * 5_000})
    durations = Durations(tmp_path / "data", tmp_path)
    check = CheckSpec("any", "pytest", tmp_path, 600, "configured")
    guess = durations.estimate(check)
    assert not guess.is_measured
    assert guess.fitting(["test_a.py", "test_b.py", "test_c.py"], guess.seconds / 2) == ["test_a.py", "test_c.py"]

    run = report.Report({"b": report.TestResult("b", "passed", "test_b.py", "b", seconds=2)})
    durations.note(check, run, 7, is_whole=True)
    durations.note(check, report.Report(), 1, is_whole=False)
    measured = durations.estimate(check)
    assert (measured.seconds, measured.is_measured, measured.by_file["test_b.py"]) == (7, True, 2)

    next((tmp_path / "data/durations").iterdir()).write_text("{broken")
    assert durations.estimate(check) == guess


@pytest.mark.parametrize(
    ("command", "counted"),
    [
        ("pytest -q tests/test_fee.py::test_whole", ["tests/test_fee.py"]),
        ("pytest ./tests/slow/", ["tests/slow/test_all.py"]),
        ("pytest --ignore tests/slow", ["tests/slow/test_all.py", "tests/test_fee.py"]),
    ],
)
def test_only_the_tests_that_a_command_names_count_for_its_size(tmp_path, command, counted):
    (tmp_path / "tests/slow").mkdir(parents=True)
    for file in ("tests/test_fee.py", "tests/slow/test_all.py"):
        (tmp_path / file).touch()
    check = CheckSpec("tests", command, tmp_path, 60, "configured")
    assert sorted(Durations(tmp_path / "data", tmp_path).estimate(check).by_file) == counted
