"""Makes findings, with ids that stay the same from one run to the next."""

import hashlib

from sisyphus_agents.protocol.proof import Finding, FindingKind
from sisyphus_agents.protocol.text import encodable, headline


def finding(kind: FindingKind, path: str, line: int, text: str, about: str, *, goes_back: bool = True) -> Finding:
    """`about` tells it from others of its kind in that file, without a line number."""
    id = hashlib.sha256(f"{kind}\n{path}\n{about}".encode(errors="replace")).hexdigest()[:12]
    goes_back = goes_back and kind not in ("flaky", "unfinished")
    return Finding(id, kind, encodable(path), line, headline(encodable(text), 600), goes_back=goes_back)
