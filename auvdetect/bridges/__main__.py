import sys

from auvdetect.bridges.main import main

sys.exit(main())
