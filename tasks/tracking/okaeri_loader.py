"""The entry point of a registered model. It is copied into the model, beside Okaeri's code."""

import sys
from pathlib import Path
from typing import Any

CODE = "code.zip"


def _load_pyfunc(data_path: str) -> Any:
    # It goes last, so that a machine which has Okaeri installed uses its own.
    sys.path.append(str(Path(data_path).parent / CODE))
    from okaeri.tasks.tracking import pyfunc

    return pyfunc._load_pyfunc(data_path)
