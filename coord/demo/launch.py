"""`python -m coord.demo.launch EXIT_SOCKET MODULE ...` is `python -m MODULE ...`, but dies with the demo."""

import runpy
import sys

from coord import orphans

if __name__ == "__main__":
    orphans.die_with_parent(int(sys.argv[1]))
    del sys.argv[:2]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
