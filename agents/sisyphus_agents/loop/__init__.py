"""One agent's run: requests, the gate, budgets and compaction."""
