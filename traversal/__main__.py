import sys

from traversal.cli import main

sys.exit(main())
