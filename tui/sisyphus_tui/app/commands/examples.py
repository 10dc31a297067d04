"""What the user can do with an example: read it whole, or have the agent make a test or an example."""

from sisyphus_agents.protocol.commands import Prompt
from sisyphus_agents.protocol.example_text import written_by
from sisyphus_agents.protocol.examples import DroppedExample, Example, ExampleState, Procedure
from sisyphus_agents.protocol.text import fenced, headline
from sisyphus_tui.app.app_context import AppContext
from sisyphus_tui.app.dialogs.viewer import TextViewer, ViewerText


async def show_example(ctx: AppContext, example: Example | DroppedExample) -> None:
    parts = []
    if isinstance(example, DroppedExample):
        parts.append(_section("Dropped", f"It does not count, as {example.why}."))
    if example.quote:
        parts.append(_section("Your words" if isinstance(example, Example) else "What it quotes", example.quote))
    parts.append(_section("What it tries" if example.quote else "The defect", example.name))
    parts += _procedure_sections(example.procedure)
    if isinstance(example, Example):
        parts.append(_result("Before the change", example.before, example.output_before, example.screenshot_before))
        parts.append(_result("After the change", example.after, example.output_after, example.screenshot))
    await ctx.choose(TextViewer(f"Example {written_by(example)}", ViewerText("\n\n".join(parts))))


def ask_for_test(example: Example) -> Prompt:
    wish = f"Turn the example “{headline(example.name, 200)}” into a test, in the style of the project's own tests."
    return Prompt(f"{wish}\n\n{fenced(example.procedure.text)}")


def ask_for_example(command: str) -> Prompt:
    wish = (
        "Submit what you tried with this command as an example, with `submit_examples`. "
        "It must quote my request, and exit 0 only if the code does what those words ask."
    )
    return Prompt(f"{wish}\n\n{fenced(command)}")


def _procedure_sections(procedure: Procedure) -> list[str]:
    if procedure.command:
        return [_section("Command", procedure.command)]
    return [_section("Server", procedure.serve), _section("Steps on the page", procedure.page)]


def _result(when: str, state: ExampleState | None, output: str, screenshot: str) -> str:
    if state is None:
        return _section(f"{when}: not run yet", "")
    picture = f"\nScreenshot: {screenshot}" if screenshot else ""
    return _section(f"{when}: {state}", (output.rstrip() or "(no output)") + picture)


def _section(title: str, text: str) -> str:
    return f"── {title} ──\n{text}".rstrip()
