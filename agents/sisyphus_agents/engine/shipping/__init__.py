"""Takes a session's change to a commit, and on to a pull request.

This runs in the process that has the user's terminal, so that git can ask for a passphrase.

- `plan.py` works out what shipping would do, from `route.py` (where to) and `contents.py` (what), and changes nothing.
- `ship.py` does it, with `commits.py`, `proving.py` and `forges.py`.
- `landed.py` commits a landing.
"""
