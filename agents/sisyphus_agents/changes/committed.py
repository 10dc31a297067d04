"""Compares versions in the private store with the files of the user's commits."""

from collections.abc import Mapping
from contextlib import suppress

from sisyphus_agents.changes.objects import Objects
from sisyphus_agents.git.contents import Claim, Contents
from sisyphus_agents.git.entries import Entry
from sisyphus_agents.git.run import GitError
from sisyphus_agents.protocol.files import Version


def matching_paths(
    contents: Contents,
    objects: Objects,
    versions: Mapping[str, Version | None],
    entries: Mapping[str, Entry | None],
    known_blobs: Mapping[str, str],
) -> set[str]:
    """Return the paths whose version git would store as their entry. None, for no file, matches None.

    `known_blobs` has the blob that git stores for some of the versions, where that is known already.
    """
    matching = set()
    claims = []
    for path, version in versions.items():
        entry = entries[path]
        if version is None or entry is None:
            if version is None and entry is None:
                matching.add(path)
        elif entry.blob in (version.blob, known_blobs.get(path)):
            matching.add(path)
        else:
            with suppress(GitError):  # the version is no longer kept
                claims.append(Claim(path, objects.get(version.blob), entry))
    return matching | {claim.path for claim, is_true in zip(claims, contents.verify(claims), strict=True) if is_true}
