"""What users have stored must open in every later release."""

import json
from hashlib import sha256

import numpy as np
from safetensors.numpy import load_file

from okaeri.models.version import FORMAT

LAYOUTS = {1: "df9350e698cd1f00"}


def layout(file):
    """What a reader relies on: names and types, but no values and no sizes that follow the log."""
    if file.suffix == ".npy":
        return str(np.load(file).dtype)
    if file.suffix == ".safetensors":
        weights = load_file(file)
        return {name: (str(w.dtype), w.shape[1:]) for name, w in weights.items()}
    if file.name == "rankers.json":
        return list(json.loads(file.read_bytes())[0]["terms"])
    return list(json.loads(file.read_bytes())) if file.suffix == ".json" else None


def test_a_change_to_a_versions_layout_needs_a_new_format_and_a_migration(trained):
    folder = trained.versions / "v1"
    files = {str(file.relative_to(folder)): layout(file) for file in folder.rglob("*.*")}
    assert sha256(json.dumps(files, sort_keys=True).encode()).hexdigest()[:16] == LAYOUTS[FORMAT]
