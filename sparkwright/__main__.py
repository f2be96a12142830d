import sys

from sparkwright.cli import main

sys.exit(main())
