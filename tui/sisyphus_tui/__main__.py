"""`python -m sisyphus_tui` is the same as `sisyphus`."""

import sys

from sisyphus_tui.cli import main

sys.exit(main())
