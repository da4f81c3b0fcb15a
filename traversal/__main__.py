"""Lets `python -m traversal` run the command line."""

import sys

from traversal.cli import main

sys.exit(main())
