import os
import sys

if __name__ == "__main__":
    # `python -m` imports from the current folder, where a stranger's `html.py` may await triage.
    if sys.path[0] == os.getcwd():
        del sys.path[0]
    from shapelens.cli import main

    sys.exit(main())
