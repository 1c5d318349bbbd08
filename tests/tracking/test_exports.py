"""Editors and Python find the same public names in `okaeri`."""

import ast
from importlib import import_module
from pathlib import Path

import okaeri


def test_each_name_that_editors_see_is_the_one_that_python_imports():
    [block] = (
        n for n in ast.parse(Path(okaeri.__file__).read_text()).body if isinstance(n, ast.If)
    )
    seen = {
        alias.asname: getattr(import_module(line.module), alias.name)
        for line in block.body
        for alias in line.names
    }
    assert seen == {name: getattr(okaeri, name) for name in okaeri.__all__}
