"""The files that make a version an MLflow model, which loads on a machine without Okaeri."""

from importlib import import_module, metadata
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import tomlkit
from mlflow.models import ModelSignature
from mlflow.types.schema import AnyType, ColSpec, Schema

from okaeri.models.core.request import Request
from okaeri.serving.catalogue import read_blocked
from okaeri.serving.placements import read_placements
from okaeri.tasks.tracking import okaeri_loader
from okaeri.tasks.tracking.pyfunc import CONTEXT, Context
from okaeri.workspace import Workspace

VERSION_PATH = "data/version"
REQUIREMENTS = (
    "filelock",
    "mlflow",
    "numpy",
    "pandas",
    "pyarrow",
    "pydantic",
    "safetensors",
    "scipy",
    "tzdata",
)
"""What answering a request needs. Okaeri is on no package index, so its code is in the model."""
OUTPUTS = {
    "request_id": "string",
    "user_id": "string",
    "rank": "integer",
    "item_id": "string",
    "score": "double",
    "reason": "string",
    "because": "string",
}
_MAY_BE_NULL = ("request_id", "user_id", "because")


def save_wrapper(workspace: Workspace, folder: Path) -> None:
    """Write all of the model but the version itself, which belongs at `VERSION_PATH`."""
    from mlflow.pyfunc import save_model

    empty = folder.with_name(Path(VERSION_PATH).name)
    empty.mkdir()
    save_model(
        folder,
        loader_module=okaeri_loader.__name__.rpartition(".")[2],
        code_paths=[okaeri_loader.__file__],
        data_path=str(empty),
        input_example={"user_id": ["a visitor"], "k": [5]},
        signature=_signature(),
        pip_requirements=[f"{name}=={metadata.version(name)}" for name in REQUIREMENTS],
    )
    data, plugins = (folder / VERSION_PATH).parent, workspace.settings.plugins
    placements, _ = read_placements(workspace)
    tables = {name: table.model_dump(exclude_defaults=True) for name, table in placements.items()}
    context = Context(
        blocked=read_blocked(workspace), plugins=plugins, placements=tomlkit.dumps(tables)
    )
    (data / CONTEXT).write_text(context.model_dump_json(), "utf-8")
    with ZipFile(data / okaeri_loader.CODE, "w", ZIP_DEFLATED, strict_timestamps=False) as archive:
        _add_package(archive, "okaeri", (".py", ".json"))
        for package in {plugin.partition(".")[0] for plugin in plugins} - {"okaeri"}:
            _add_package(archive, package, (".py",))


def _signature() -> ModelSignature:
    # `Request` checks the types. MLflow's own check would refuse an id that is given as a number.
    inputs = [ColSpec(AnyType(), name, required=False) for name in Request.model_fields]
    outputs = [ColSpec(kind, name, name not in _MAY_BE_NULL) for name, kind in OUTPUTS.items()]
    return ModelSignature(Schema(inputs), Schema(outputs))


def _add_package(archive: ZipFile, name: str, suffixes: tuple[str, ...]) -> None:
    """Add the files of a top-level module or package."""

    def add(path: Path, top: Path) -> None:
        if path.suffix in suffixes:
            archive.write(path, path.relative_to(top))
        elif path.is_dir() and path.name.isidentifier():
            for child in sorted(path.iterdir()):
                add(child, top)

    module = import_module(name)
    for root in map(Path, getattr(module, "__path__", None) or [str(module.__file__)]):
        add(root, root.parent)
