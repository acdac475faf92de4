"""Results go to standard output, and all else to standard error. Users' text is made printable."""

from __future__ import annotations

import json
import sys
from typing import Any

from shapelens.views.wording import printable


def remark(text: str) -> None:
    sys.stdout.flush()
    print(printable(text), file=sys.stderr, flush=True)


def complain(text: str) -> None:
    remark(f"shapelens: {text}")


def print_json(data: Any) -> None:
    print(json.dumps(data, indent=2, allow_nan=False))
