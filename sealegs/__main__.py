import sys

from sealegs.cli import main

sys.exit(main())
