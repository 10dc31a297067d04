"""The output that tells a reader why a change failed."""

from sisyphus_agents.protocol.report import Report
from sisyphus_agents.protocol.text import clip

_SHOWN = 3  # of the broken tests, and of the unmet examples
_OUTPUT_BYTES = 2_000


def failure_outputs(report: Report) -> list[tuple[str, str]]:
    """Return the name and output of each failed check that has no tests, and of the first failed tests and examples."""
    counted = [check for check in report.evidence.checks if not (check.by_test or check.waived)]
    failed = [check for check in counted if check.state in ("failed", "blocked")]
    broken = [test for test in report.proof.tests if test.effect == "broken"]
    unmet = [example for example in report.proof.examples if example.after == "failed"]
    outputs = [(check.name, check.output) for check in failed]
    outputs += [(test.name, test.output) for test in broken[:_SHOWN]]
    outputs += [(example.name, example.output_after) for example in unmet[:_SHOWN]]
    return [(name, clip(output, _OUTPUT_BYTES).strip()) for name, output in outputs]
