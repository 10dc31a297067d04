"""What the first release stored, put in place in a harness.

One session added apple.txt, changed the notes, and added cherry.txt, which was undone. A second one was killed while
its command wrote cut.txt.
"""

import shutil
from pathlib import Path

from sisyphus_agents.config.places import Places

STORED = Path(__file__).parents[1] / "changes/format_1"
SESSION, KILLED = sorted(path.stem for path in (STORED / "sessions").iterdir())
COMMITTED = {"notes.txt": "one\ntwo\n", "Makefile": "test:\n\t@echo 1 failed; false\n"}


def install(harness):
    harness.repo.commit(COMMITTED)
    harness.repo.write({"notes.txt": "one\nTWO\n", "apple.txt": "1\n", "box/b.txt": "b\n", "cut.txt": "cut\n"})
    places = Places.find(harness.repo.path, harness.home)

    def copy(source, target):
        Path(target).write_bytes(Path(source).read_bytes().replace(b"/ROOT", bytes(places.root)))

    shutil.copytree(STORED / "sessions", places.sessions, copy_function=copy)
    shutil.copytree(STORED / "project", places.project_data, copy_function=copy)
    shutil.copy(STORED / "choices.toml", places.config)
    (places.project_data / "checkpoints/refs").mkdir()  # git keeps no empty folder
    return places
