import pytest

from sisyphus_agents.config.layers import load
from sisyphus_agents.config.options import Options
from sisyphus_agents.tools.base import CallContext
from sisyphus_agents.tools.edit import Edit
from sisyphus_agents.tools.glob import Glob
from sisyphus_agents.tools.grep import Grep
from sisyphus_agents.tools.read import Read
from sisyphus_agents.tools.read_image import ReadImage
from sisyphus_agents.tools.str_replace_editor import StrReplaceEditor
from sisyphus_agents.tools.workspace import Workspace
from sisyphus_agents.tools.write import Write
from sisyphus_agents.workspace.secrets import Secrets
from sisyphus_agents.workspace.shell import Shell
from support.repo import Repo
from support.turns import ledger_in_a_turn

TOOLS = {tool.name: tool() for tool in (Read, ReadImage, Write, Edit, Glob, Grep, StrReplaceEditor)}


class Hands:
    """One agent's use of the file tools."""

    def __init__(self, workspace, agent="main"):
        self.call = CallContext("call-1", agent, workspace.root, workspace, {}, True, None)

    def another(self):
        return Hands(self.call.workspace, "general-1")

    def effects(self, name, **arguments):
        return TOOLS[name].effects(TOOLS[name].arguments(**arguments), self.call)

    async def run(self, name, **arguments):
        return await TOOLS[name].run(TOOLS[name].arguments(**arguments), self.call)

    async def __call__(self, name, **arguments):
        self.effects(name, **arguments)
        return (await self.run(name, **arguments)).text


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path.resolve() / "project")


@pytest.fixture
async def use(repo):
    config = load(Options(cwd=repo.path))
    secrets = Secrets(config)
    ledger = ledger_in_a_turn(config.places)
    yield Hands(Workspace(repo.path, Shell(config, secrets, repo.path), secrets, ledger))
    await ledger.end()
