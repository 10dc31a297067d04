"""Makes a change from texts, for the analyses that run nothing."""

from sisyphus_agents.proof.change import Change


def change_of(root, files):
    """Each file is its old and its new text, or one text if it does not change."""
    texts = {}
    for name, versions in files.items():
        old, new = (versions, versions) if isinstance(versions, str) else versions
        if new is not None:
            (root / name).write_text(new)
        if old != new:
            texts[name] = tuple(None if text is None else text.encode() for text in (old, new))
    return Change(root, texts)
