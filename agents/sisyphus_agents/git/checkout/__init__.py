"""The one way to make a runnable copy of a project. Nothing here needs a session, and everything here blocks.

`Checkout` is a copy to work in: a session's worktree, or that of a lane or an attempt. `Location` says where it lies.
`TrialCheckout` is a copy to run checks in, which is laid again and again with other trees.
"""

from sisyphus_agents.git.checkout.location import Location
from sisyphus_agents.git.checkout.trial import Mounts, TrialCheckout
from sisyphus_agents.git.checkout.working import Checkout

__all__ = ["Checkout", "Location", "Mounts", "TrialCheckout"]
