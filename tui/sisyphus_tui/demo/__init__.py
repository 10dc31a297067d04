"""The tour: the real engine in a scratch repository, with a scripted model on loopback."""

import contextlib
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from sisyphus_agents.config.files import read_toml, write_toml
from sisyphus_agents.config.options import Options
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_tui.demo.model import ScriptedModel

PROMPT = (
    "Users are logged out right after their token refreshes. Find out why and fix it. "
    "A session must keep its token until a refresh, and then send the new one."
)
_SCRIPT = Path(__file__).with_name("script.toml")


@contextlib.contextmanager
def stage(pace: float = 1.0) -> Iterator[Options]:
    """Nothing of the user's is read or changed. `pace` scales the model's pauses."""
    if not shutil.which("git"):
        raise UsageError("The demo needs the git program. Install git and start again.")
    script, python = read_toml(_SCRIPT), shlex.quote(sys.executable)
    with (
        tempfile.TemporaryDirectory(prefix="sisyphus-demo-", ignore_cleanup_errors=True) as scratch,
        ScriptedModel(script["reply"], pace) as model,
    ):
        repo, home = Path(scratch, "tokens"), Path(scratch, "home")
        _make_repository(repo, script["files"])
        agents = sorted({reply["agent"] for reply in script["reply"]})
        settings = {
            "model": "demo/sisyphus",
            "providers": {"demo": {"api": "openai-chat", "base_url": model.url}},
            "agents": {name: {"model": f"demo/{name}"} for name in agents},
            "models": {f"demo/{name}": {"input_price": 3.0, "output_price": 15.0} for name in agents},
            "checks": {"syntax": f"{python} -m compileall -q auth", "tests": f"{python} -m unittest -q"},
        }
        write_toml(home / "config.toml", settings)
        yield Options(cwd=repo, home=home, watch=True)


def _make_repository(repo: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (repo / name).parent.mkdir(parents=True, exist_ok=True)
        (repo / name).write_text(text, "utf-8")
    git = [str(shutil.which("git")), "-c", "user.name=Demo", "-c", "user.email=demo@example.com"]
    for step in (["init", "-q", "-b", "fix/login"], ["add", "-A"], ["commit", "-qm", "Add the token store"]):
        # With no home and no variables, the user's hooks, signing and GIT_DIR play no part.
        subprocess.run([*git, *step], cwd=repo, env={"GIT_CONFIG_NOSYSTEM": "1"}, check=True, capture_output=True)
