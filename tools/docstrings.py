"""Reads what the source says about its classes, for the generated pages of the manual."""

import ast
import inspect
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from types import ModuleType
from typing import Any, Literal, get_args, get_origin


def one_line(text: str | None) -> str:
    return " ".join((text or "").split())


def own_doc(kind: type) -> str:
    """Its docstring as written: not an inherited one, nor the signature that a dataclass gets."""
    return ast.get_docstring(_definition(kind)) or ""


def attribute_docs(owner: type | ModuleType) -> dict[str, str]:
    """The string that follows each assignment, which Python itself does not keep."""
    docs = {}
    for node, following in pairwise(_definition(owner).body):
        match node, following:
            case (
                ast.AnnAssign(target=ast.Name(name)) | ast.Assign(targets=[ast.Name(name)]),
                ast.Expr(ast.Constant(str(text))),
            ):
                docs[name] = one_line(text)
    return docs


def choices(annotation: Any) -> Iterator[str]:
    """The values of each `Literal` in a type."""
    for argument in get_args(annotation):
        yield from [argument] if get_origin(annotation) is Literal else choices(argument)


def usage(name: str, member: Any) -> str:
    """A method as it is called, without `self` and types. A property is just its name."""
    if not callable(member):
        return name
    _, *parameters = inspect.signature(member).parameters.values()
    bare = [parameter.replace(annotation=parameter.empty) for parameter in parameters]
    return f"{name}{inspect.Signature(bare)}"


@cache
def _definition(owner: type | ModuleType) -> ast.ClassDef | ast.Module:
    module = ast.parse(inspect.getsource(owner))
    if isinstance(owner, ModuleType):
        return module
    [definition] = module.body
    assert isinstance(definition, ast.ClassDef)
    return definition
