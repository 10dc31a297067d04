"""The live panels: lanes, plan, evidence, git and what waits for an answer."""
