"""The diff screen's commit, as a program. The app gives it the terminal, so that a passphrase can be typed.

Its arguments are the project's root, and a file with the `Commit` command as JSON.
"""

import json
import os
import sys
from pathlib import Path

from sisyphus_agents.engine.shipping.commits import commit_files
from sisyphus_agents.engine.shipping.programs import Programs
from sisyphus_agents.protocol.errors import Refusal


def main() -> int:
    root, file = map(Path, sys.argv[1:])
    command = json.loads(file.read_bytes())
    try:
        commit_files(root, Programs(root, os.environ), command["paths"], command["message"])
    except (Refusal, OSError) as error:
        print(error, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
