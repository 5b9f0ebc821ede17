"""A hash of everything that a metric's values depend on, the code of a user's own metric included."""

from __future__ import annotations

import dis
import hashlib
import inspect
import sys
import sysconfig
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from functools import cached_property, partial
from numbers import Integral, Real
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from wdmm_cli.metrics.base import Metric, parameters

_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


def fingerprint(metric: Metric) -> str:
    walk = _Walk({base.__module__ for base in type(metric).__mro__[: type(metric).__mro__.index(Metric)]})
    digest = hashlib.sha256()
    for piece in walk.pieces((metric.version, type(metric), parameters(metric))):
        digest.update(len(piece).to_bytes(8, "little") + piece)
    return digest.hexdigest()[:24]


class _Walk:
    """Turns values into bytes, following the user's functions to the functions and constants that they name."""

    def __init__(self, homes: set[str]) -> None:
        self.homes = homes  # a metric's own modules count as the user's even when they are installed
        self.seen: set[Any] = set()

    def pieces(self, value: Any) -> Iterator[bytes]:
        value = getattr(value, "py_func", value)  # Numba's wrapper
        if isinstance(value, Real):  # 2, 2.0 and NumPy's 2 are one parameter
            yield str(value if isinstance(value, Integral) else float(value)).removesuffix(".0").encode()
        elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
            yield from (f"{value.dtype}{value.shape}".encode(), value.tobytes())
        elif isinstance(value, tuple | list | np.ndarray):
            yield f"[{len(value)}".encode()
            for element in value:
                yield from self.pieces(element)
        elif isinstance(value, dict | set | frozenset):
            yield from self.pieces(sorted(value.items() if isinstance(value, dict) else value, key=repr))
        elif isinstance(value, CodeType):
            yield from self.pieces((value.co_code, value.co_names, value.co_consts))
        elif isinstance(value, type | FunctionType):
            yield from self._definition(value)
        elif isinstance(value, partial):
            yield from self.pieces((value.func, value.args, value.keywords))
        elif is_dataclass(value):
            yield from self.pieces((type(value), {field.name: getattr(value, field.name) for field in fields(value)}))
        elif isinstance(value, str | bytes | Path | None):
            yield repr(value).encode()
        else:
            import joblib

            yield from self.pieces((type(value), joblib.hash(value)))

    def _is_users(self, module: str | None) -> bool:
        if str(module).partition(".")[0] in {"wdmm_cli", *sys.builtin_module_names}:
            return False
        file = getattr(sys.modules.get(str(module)), "__file__", None) or ""
        return module in self.homes or not file.startswith(_INSTALLED)

    def _definition(self, value: type | FunctionType) -> Iterator[bytes]:
        yield f"{value.__module__}.{value.__qualname__}".encode()
        if value in self.seen or not self._is_users(value.__module__):
            return
        self.seen.add(value)
        # The file covers what no walk can follow; the loaded code covers notebooks, and edits made since the import.
        file = getattr(sys.modules.get(value.__module__), "__file__", None)
        if file and file not in self.seen and Path(file).is_file():
            self.seen.add(file)
            yield Path(file).read_bytes()
        yield from self.pieces(_members(value) if isinstance(value, type) else self._references(value))

    def _references(self, function: FunctionType) -> list[Any]:
        instructions = [step for code in _codes(function.__code__) for step in dis.get_instructions(code)]
        names = {step.argval for step in instructions if step.opname.startswith("LOAD") and step.opcode in dis.hasname}
        names -= {step.argval for step in instructions if step.opname == "STORE_GLOBAL"}  # state, not a constant
        modules = [function.__globals__.get(name) for name in sorted(names)]
        spaces = [
            vars(module) for module in modules if isinstance(module, ModuleType) and self._is_users(module.__name__)
        ]
        named = [space[name] for space in (function.__globals__, *spaces) for name in sorted(names) if name in space]
        named += [cell.cell_contents for cell in function.__closure__ or ()]
        named += [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        return [function.__code__, *filter(_is_fixed, map(_unwrapped, named))]


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def _unwrapped(value: Any) -> Any:
    if isinstance(value, property | cached_property):
        return value.fget if isinstance(value, property) else value.func
    return inspect.unwrap(value) if callable(value) or isinstance(value, classmethod) else value


def _members(kind: type) -> list[Any]:
    members = [
        _unwrapped(member) for name, member in sorted(vars(kind).items()) if name == "__call__" or name[:2] != "__"
    ]
    return [*kind.__bases__, *filter(_is_fixed, members)]


def _is_fixed(value: Any) -> bool:
    """Whether a named value is code or a constant. Lists, dicts and other objects may be logs or memos."""
    if isinstance(value, tuple):
        return all(map(_is_fixed, value))
    return isinstance(value, type | FunctionType | partial | Real | str | bytes | np.ndarray)
