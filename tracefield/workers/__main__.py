"""What the embedded server's supervisor runs. It only ever connects to $TRACEFIELD_URL."""

import os
import sys

from tracefield.workers.process import serve

if not os.environ.get("TRACEFIELD_URL"):
    sys.exit("set TRACEFIELD_URL, or run `tracefield worker`")
serve(os.environ["TRACEFIELD_URL"])
