"""Changes a module when the program imports it. We must not import TensorFlow before it does."""

from __future__ import annotations

import sys
from collections.abc import Callable
from contextlib import suppress
from types import ModuleType
from typing import Any


def after_import(patches: dict[str, Callable[[ModuleType], None]]) -> None:
    sys.meta_path.insert(0, _Finder(patches))
    for name in patches.keys() & sys.modules.keys():  # A .pth file may have imported it.
        with suppress(AttributeError):
            patches[name](sys.modules[name])


class _Finder:
    def __init__(self, patches: dict[str, Callable[[ModuleType], None]]) -> None:
        self._patches = patches

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in self._patches:
            return None
        others = [one for one in sys.meta_path if one is not self and hasattr(one, "find_spec")]
        spec: Any = next(filter(None, (one.find_spec(name, path, target) for one in others)), None)
        if spec is None or not hasattr(spec.loader, "exec_module"):
            return spec
        execute = spec.loader.exec_module

        def execute_and_patch(module: ModuleType) -> None:
            execute(module)
            if module.__name__ == name:
                with suppress(AttributeError):  # In some versions, the module holds other things.
                    self._patches[name](module)

        spec.loader.exec_module = execute_and_patch
        return spec
