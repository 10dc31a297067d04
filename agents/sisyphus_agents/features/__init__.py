"""What a session can do. Each module or package here has an `install(hub)` that adds tools, commands and hooks."""

import importlib
import pkgutil
from collections.abc import Callable

from sisyphus_agents.orchestration.hub import Hub


def installers() -> list[Callable[[Hub], None]]:
    return [importlib.import_module(f"{__name__}.{found.name}").install for found in pkgutil.iter_modules(__path__)]
