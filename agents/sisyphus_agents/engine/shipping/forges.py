"""Pull requests, through the user's `gh` or `glab`. Those hold the login, so no token passes through here."""

import re
import shutil
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, TypeVar

import msgspec

from sisyphus_agents.engine.shipping.programs import ProgramFailed, Programs
from sisyphus_agents.engine.shipping.route import Route
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.errors import UsageError

T = TypeVar("T")
# What each program says of a repository that is on none of its hosts.
_NOT_ITS_HOST = re.compile(r"(?i)none of the git remotes .* (known Git(Hub|Lab) host|correspond to)")


@dataclass(frozen=True)
class Request:
    id: str  # by which its program knows it
    address: str
    body: str
    is_draft: bool


class Forge(ABC):
    """Its methods raise ProgramFailed."""

    program: ClassVar[str]
    host: ClassVar[str]  # a word in the address of its usual hosts
    noun: ClassVar[str]

    def __init__(self, programs: Programs, route: Route) -> None:
        self._programs = programs
        self._route = route

    @abstractmethod
    def find(self) -> Request | None:
        """Return the branch's open request."""

    @abstractmethod
    def open(self, title: str, body: str, *, is_draft: bool) -> str:
        """Open a request, and return its address."""

    @abstractmethod
    def describe(self, request: Request, body: str) -> None:
        """Replace a request's body."""

    @abstractmethod
    def mark(self, request: Request, *, is_draft: bool) -> None:
        """Mark a request as a draft, or as ready."""

    def _run(self, *args: str, feed: str = "") -> str:
        return self._programs.output(self.program, *args, feed=feed)

    def _listed(self, kind: type[T], *args: str) -> list[T]:
        try:
            return msgspec.json.decode(self._run(*args).strip() or "[]", type=list[kind] | None) or []  # type: ignore[valid-type]
        except (msgspec.DecodeError, UnicodeError) as error:
            raise ProgramFailed(f"Its list of {self.noun}s cannot be read: {error}.") from None

    def _is_ours(self, *, is_from_a_fork: bool, commit: str) -> bool:
        """Anybody's fork can have a branch of the same name."""
        return not is_from_a_fork or commit == self._route.remote.heads.get(self._route.branch)


class _PullRequest(Data, frozen=True, rename="camel"):
    url: str
    body: str = ""
    is_draft: bool = False
    is_cross_repository: bool = False
    head_ref_oid: str = ""


class GitHub(Forge):
    program = "gh"
    host = "github"
    noun = "pull request"

    def find(self) -> Request | None:
        fields = "url,body,isDraft,isCrossRepository,headRefOid"
        for found in self._listed(_PullRequest, "pr", "list", "--head", self._route.branch, "--json", fields):
            if self._is_ours(is_from_a_fork=found.is_cross_repository, commit=found.head_ref_oid):
                return Request(found.url, found.url, found.body, found.is_draft)
        return None

    def open(self, title: str, body: str, *, is_draft: bool) -> str:
        words = ["pr", "create", "--title", title, "--body-file", "-", "--base", self._route.target]
        if self._route.remote.is_the_only_one:  # else it may be a fork, whose owner gh works out from the branch
            words += ["--head", self._route.branch]
        if is_draft:
            words.append("--draft")
        return _address_in(self._run(*words, feed=body))

    def describe(self, request: Request, body: str) -> None:
        self._run("pr", "edit", request.id, "--body-file", "-", feed=body)

    def mark(self, request: Request, *, is_draft: bool) -> None:
        self._run("pr", "ready", request.id, *(["--undo"] if is_draft else []))


class _MergeRequest(Data, frozen=True):
    iid: int
    web_url: str
    description: str | None = None
    draft: bool = False
    sha: str | None = None
    source_project_id: int | None = None
    target_project_id: int | None = None


class GitLab(Forge):
    program = "glab"
    host = "gitlab"
    noun = "merge request"

    def find(self) -> Request | None:
        question = ("mr", "list", "--source-branch", self._route.branch, "--output", "json")
        for found in self._listed(_MergeRequest, *question):
            is_from_a_fork = found.source_project_id != found.target_project_id
            if self._is_ours(is_from_a_fork=is_from_a_fork, commit=found.sha or ""):
                return Request(str(found.iid), found.web_url, found.description or "", found.draft)
        return None

    def open(self, title: str, body: str, *, is_draft: bool) -> str:
        words = ["mr", "create", "--title", title, "--description", body, "--yes"]
        words += ["--source-branch", self._route.branch, "--target-branch", self._route.target]
        if is_draft:
            words.append("--draft")
        return _address_in(self._run(*words))

    def describe(self, request: Request, body: str) -> None:
        self._run("mr", "update", request.id, "--description", body, "--yes")

    def mark(self, request: Request, *, is_draft: bool) -> None:
        self._run("mr", "update", request.id, "--draft" if is_draft else "--ready", "--yes")


FORGES: tuple[type[Forge], ...] = (GitHub, GitLab)


def find_forge(programs: Programs, route: Route) -> tuple[Forge | None, Request | None]:
    """Return the remote's forge, if its program is installed, and the branch's open request. Raises UsageError."""
    named = [kind for kind in FORGES if kind.host in _host_of(route.remote.address)]
    complaints = []
    for kind in named or FORGES:
        if not shutil.which(kind.program):
            continue
        forge = kind(programs, route)
        try:
            return forge, forge.find()
        except ProgramFailed as failure:
            if named or not _NOT_ITS_HOST.search(str(failure)):
                complaints.append(f"`{kind.program}` failed:\n{failure}")
    if complaints:
        advice = "Nothing was done. Mend that and try again, or add --no-request to push and save the report."
        raise UsageError("\n".join([*complaints, advice]))
    return None, None


def _host_of(address: str) -> str:
    """Read `https://host/path` and `user@host:path`. A local path has no host."""
    found = re.match(r"(?:\w+://)?(?:[^/@]*@)?([^/:]*)", address)
    return found[1].lower() if found else ""


def _address_in(output: str) -> str:
    addresses = re.findall(r"https?://\S+", output)
    return addresses[-1] if addresses else ""
