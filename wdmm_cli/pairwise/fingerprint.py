"""A hash of everything that a metric's values depend on.

For a built-in metric that is its version and parameters. A user's own adds its code, in two ways. Its source files, and
those of the user's modules that they import, catch any edit on disk. The loaded functions, and the values that they
name, catch what has no file or has changed since the import, as in a notebook.
"""

from __future__ import annotations

import ast
import dis
import hashlib
import inspect
import pickle
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import fields, is_dataclass
from functools import cached_property, lru_cache, partial
from importlib.machinery import PathFinder
from numbers import Integral, Real
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from wdmm_cli.metrics.base import Metric

_INSTALLED = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
_STORES = {"STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR", "STORE_SUBSCR"}
_MUTATORS = {"append", "extend", "add", "update", "setdefault"}


def fingerprint(metric: Metric) -> str:
    digest = hashlib.sha256()
    for piece in _Walk(type(metric).__module__).pieces((metric.version, metric)):
        digest.update(len(piece).to_bytes(8, "little") + piece)
    return digest.hexdigest()[:24]


class _Walk:
    """Turns values into bytes, following the user's code to whatever it names or imports."""

    def __init__(self, home: str) -> None:
        self.home = home.partition(".")[0]  # a metric's own package counts as the user's even when it is installed
        self.seen: set[Any] = set()

    def pieces(self, value: Any) -> Iterator[bytes]:
        value = _unwrapped(value)
        if isinstance(value, Real):  # 2, 2.0 and NumPy's 2 are one parameter
            yield str(value if isinstance(value, Integral) else float(value)).removesuffix(".0").encode()
        elif isinstance(value, str | bytes | Path | None):
            yield repr(value).encode()
        elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
            yield from (f"{value.dtype}{value.shape}".encode(), value.tobytes())
        elif isinstance(value, tuple | list):
            yield f"[{len(value)}".encode()
            for element in value:
                yield from self.pieces(element)
        elif isinstance(value, dict | set | frozenset):
            keys = sorted(value, key=repr)
            yield from self.pieces([(key, value[key]) for key in keys] if isinstance(value, dict) else keys)
        elif isinstance(value, CodeType):
            yield from self.pieces((value.co_code, value.co_names, value.co_consts))
        elif isinstance(value, type | FunctionType):
            yield from self._definition(value)
        elif isinstance(value, partial):
            yield from self.pieces((value.func, value.args, value.keywords))
        elif is_dataclass(value):
            yield from self.pieces((type(value), {field.name: getattr(value, field.name) for field in fields(value)}))
        else:
            import joblib

            yield from self.pieces(type(value))
            with suppress(TypeError, AttributeError, pickle.PicklingError):  # modules, locks and open files
                yield joblib.hash(value).encode()

    def _is_users(self, module: str, file: str | None) -> bool:
        package = module.partition(".")[0]
        if package == "wdmm_cli" or package in sys.builtin_module_names:
            return False
        return package == self.home or not (file or "").startswith(_INSTALLED)

    def _definition(self, value: type | FunctionType) -> Iterator[bytes]:
        module = str(value.__module__)
        yield f"{module}.{value.__qualname__}".encode()
        file = getattr(sys.modules.get(module), "__file__", None)
        if value not in self.seen and self._is_users(module, file):
            self.seen.add(value)
            yield from self._sources(module, file)
            yield from self.pieces(_members(value) if isinstance(value, type) else self._references(value))

    def _sources(self, module: str, file: str | None) -> Iterator[bytes]:
        if file and file not in self.seen and self._is_users(module, file) and Path(file).is_file():
            self.seen.add(file)
            yield (source := Path(file).read_bytes())
            package = module if Path(file).stem == "__init__" else module.rpartition(".")[0]
            for name in _imports(source, package):
                yield from self._sources(name, _file_of(name))

    def _references(self, function: FunctionType) -> list[Any]:
        read, written = _names(function.__code__)
        spaces = [function.__globals__]
        for module in map(function.__globals__.get, read):
            if isinstance(module, ModuleType) and self._is_users(module.__name__, getattr(module, "__file__", None)):
                spaces.append(vars(module))
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        named = [(name, space[name]) for space in spaces for name in read if name in space]
        named += [(name, cell.cell_contents) for name, cell in cells]
        return [function.__code__, function.__defaults__, function.__kwdefaults__, *_inputs(named, written)]


def _members(kind: type) -> list[Any]:
    named = [(name, _unwrapped(member)) for name, member in vars(kind).items() if name[0] != "_" or name[-1] != "_"]
    methods = [member for _, member in named if isinstance(member, FunctionType)]
    written = frozenset().union(*(_names(method.__code__)[1] for method in methods))
    return [kind.__bases__, vars(kind).get("__call__"), *_inputs(named, written)]


def _inputs(named: list[tuple[str, Any]], written: frozenset[str]) -> list[Any]:
    """The values, apart from those that the code itself changes: counters, logs and memos."""
    return [value for name, value in named if callable(value) or name not in written]


def _unwrapped(value: Any) -> Any:
    if isinstance(value, property | cached_property):
        return value.fget if isinstance(value, property) else value.func
    return inspect.unwrap(value) if callable(value) or isinstance(value, classmethod) else value


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


@lru_cache(maxsize=1024)
def _names(code: CodeType) -> tuple[list[str], frozenset[str]]:
    """The globals and attributes that `code` names, and the names that it assigns or adds to."""
    steps = [(step, step.positions and step.positions[::2]) for step in _instructions(code)]  # where each starts
    changes = {start for step, start in steps if step.opname in _STORES or str(step.argval) in _MUTATORS}
    read = sorted({step.argval for step, _ in steps if step.opcode in dis.hasname})
    named = (*dis.hasname, *dis.hasfree)
    return read, frozenset(step.argval for step, start in steps if start in changes and step.opcode in named)


@lru_cache(maxsize=256)
def _imports(source: bytes, package: str) -> list[str]:
    """The modules that `source` may import, inside its functions too."""
    names = []
    with suppress(SyntaxError, ValueError):  # an extension module, or a file that is being edited
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                parent = package.rsplit(".", node.level - 1)[0] if node.level else ""
                base = f"{parent}.{node.module or ''}".strip(".")
                names += [base, *(f"{base}.{alias.name}" for alias in node.names)]
    return names


def _file_of(module: str) -> str | None:
    """Where a module is, found without running it."""
    if module in sys.modules:
        return getattr(sys.modules[module], "__file__", None)
    folders, file = sys.path, None
    for part in module.split("."):
        if (spec := PathFinder.find_spec(part, folders)) is None:
            return None
        folders, file = list(spec.submodule_search_locations or ()), spec.origin
    return file
