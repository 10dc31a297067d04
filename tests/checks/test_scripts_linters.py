"""Where only tests are wanted, npm is not started for a script that only lints."""

import json

import pytest


@pytest.mark.parametrize(
    ("scripts", "is_left_out"),
    [
        ({"lint": "eslint --cache ."}, True),
        ({"lint": "eslint --fix ."}, False),
        ({"lint": "eslint . && tsc"}, False),
        ({"lint": "eslint .", "prelint": "tsc"}, False),
        ({"lint": "tsc"}, False),
    ],
)
def test_only_a_script_that_does_nothing_but_lint_is_left_out(probed, scripts, is_left_out):
    probed.needs("node")
    files = {
        "package.json": json.dumps({"scripts": scripts}),
        "npm/bin/npm-cli.js": 'require("fs").writeFileSync("started", "");',
    }
    command = "npm_lifecycle_script='npm run lint && mocha' node npm/bin/npm-cli.js run lint"
    report = probed.run(command, files, leaves_out_linters=True)
    assert report.lacks_linters == is_left_out
    assert (probed.root / "started").exists() != is_left_out
