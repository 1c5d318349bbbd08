"""The entry point of a registered model. It is copied into the model, beside Okaeri's code."""

import atexit
import shutil
import sys
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

CODE = "code.zip"


def _load_pyfunc(data_path: str) -> Any:
    folder = mkdtemp(prefix="okaeri-code-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    shutil.unpack_archive(Path(data_path).with_name(CODE), folder)
    # It goes last, so that a machine which has Okaeri installed uses its own.
    sys.path.append(folder)
    from okaeri.tasks.tracking import pyfunc

    return pyfunc._load_pyfunc(data_path)
