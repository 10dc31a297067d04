"""`sisyphus hook`: the proof inside Claude Code and Codex. `run.py` answers each of their calls."""
