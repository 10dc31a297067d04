"""The proof: what a project's checks show about a change. Nothing here knows a session.

    change = Change(root, texts)
    proved = await prove(change, choose_checks(config, change), Lab(site), Terms(), show)

- `change.py` sorts the changed files into code, tests and settings, and `scenario.py` makes named trees of them.
- `lab.py` runs a check on a tree, at a `Site`, and `first_runs.py` orders the runs on the project as it stands.
- Each module of `analyses/` asks one question, and `verdict.py` turns the answers into a status and a sentence.
"""
