"""Offers to let into the sandbox a local service, such as a database, that a check has failed for want of."""

from collections.abc import Sequence

from sisyphus_agents.config.allowed_ports import save_ports
from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.errors import Refusal, UsageError
from sisyphus_agents.protocol.processes import HiddenServices
from sisyphus_agents.protocol.records import MAIN

_ALLOW = "Allow it for this project, and run the check again"


async def offer_ports(runtime: Runtime, check_name: str, ports: Sequence[int]) -> bool:
    """Say whether the ports are now open; False where there is nobody to ask. Raises Refusal if the user declines."""
    if runtime.asker.nobody_answers:
        return False
    if set(ports) <= set(runtime.settings.sandbox.ports):  # another check has asked meanwhile
        return True
    names = HiddenServices(tuple(ports)).names
    title = (
        f"The check “{check_name}” needs {names} of this machine, which the sandbox hides. "
        "If you allow it, the agent's commands reach what listens there too."
    )
    answer = await runtime.asker.ask(ev.Asked(0, MAIN, "question", title, options=(_ALLOW, "Not now")))
    if not answer.granted or answer.text != _ALLOW:
        raise Refusal(f"The user did not allow {names}.")
    try:
        await runtime.workspace.shell.let_in(ports)
        save_ports(runtime.config.places, ports)
    except (OSError, UsageError) as error:
        raise Refusal(f"The sandbox could not be opened to {names}: {error}") from None
    runtime.emit(ev.Notice(f"For this project, the sandbox now reaches {names}."))
    return True
