"""The task runner just."""

import re

from sisyphus_agents.evidence.folder import Commands, Folder

FILES = r"(?i)(^|/)\.?justfile$"


def checks(folder: Folder) -> Commands:
    """A `test` recipe that needs no argument."""
    text = "\n".join(map(folder.text, ("justfile", "Justfile", ".justfile")))
    return {"tests": "just test"} if re.search(r"(?m)^@?test(\s+(\*\w+|\w+=\S+))*\s*:(?!=)", text) else {}
