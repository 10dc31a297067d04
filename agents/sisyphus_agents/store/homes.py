"""Tells which project a log belongs to, and where that was last seen."""

from pathlib import Path

from sisyphus_agents.config.places import Places
from sisyphus_agents.config.stores import Project, Store, Stores
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.store import index


class Home(Data, frozen=True):
    store: Store
    root: Path
    subfolder: Path  # in which the session was started
    project: Project | None = None  # None where nothing was noted to know the folder by

    @property
    def cwd(self) -> Path:
        return self.root / self.subfolder


def home_of(places: Places, log: Path) -> Home:
    """Take the places of any folder with the same data folder. Raises UsageError."""
    started_in = Path(index.header(log).cwd)
    projects = Stores(places.data).projects()
    listed = [home for project in projects for home in _homes_in(project, started_in)]
    listed = [home for home in listed if home.store.sessions(places.data, home.subfolder) == log.parent]
    if listed:
        return min(listed, key=lambda home: len(home.subfolder.parts))
    return _unlisted_home(places.data, started_in, {project.store for project in projects})


def logs_of(places: Places) -> list[Path]:
    """Return the logs of every session of a project, in whichever of its subfolders it was started."""
    return [log for folder in session_folders(places) for log in folder.glob("*.jsonl")]


def session_folders(places: Places) -> dict[Path, Path]:
    """Return each folder of a project's logs, with the subfolder in which those sessions were started."""
    found = {}
    for folder in places.data.glob("sessions/*"):
        readable = (log for log in folder.glob("*.jsonl") if not index.describe(log).problem)
        if (log := next(readable, None)) and (home := home_of(places, log)).store == places.store:
            found[folder] = home.subfolder
    return found


def _homes_in(project: Project, started_in: Path) -> list[Home]:
    roots = [Path(path) for path in (project.path, *project.former_paths)]
    subfolders = [started_in.relative_to(root) for root in roots if started_in.is_relative_to(root)]
    return [
        Home(project.store, project.folder, subfolder, project)
        for subfolder in subfolders
        if project.is_repository or subfolder == Path()
    ]


def _unlisted_home(data: Path, started_in: Path, listed: set[Store]) -> Home:
    """The log does not say where its project began, so that is the nearest folder that has a store."""
    for root in (started_in, *started_in.parents):
        store = Store(str(root))
        may_hold_it = root == started_in or not root.exists() or (root / ".git").exists()
        if may_hold_it and store not in listed and store.project_data(data).exists() and root != Path.home().resolve():
            return Home(store, root, started_in.relative_to(root))
    return Home(Store(str(started_in)), started_in, Path())
