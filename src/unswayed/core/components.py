"""Environments, attackers and learners as frozen, validated, registered parameter objects."""

import dataclasses
import functools
import inspect
from abc import ABC
from typing import Any, ClassVar, Self, dataclass_transform

import pydantic

from unswayed.core.errors import InputError, unknown
from unswayed.core.validation import explain

_CONFIG = pydantic.ConfigDict(extra="forbid", arbitrary_types_allowed=True)
_DEFINED: list[type[Component]] = []


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
class Component(ABC):
    """Annotate a subclass's parameters as for a dataclass; defining it registers it.

    Checks that span several parameters go in `__post_init__` and raise `ValueError`.
    """

    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        pydantic.dataclasses.dataclass(cls, frozen=True, config=_CONFIG)
        validate = cls.__init__
        fields = dataclasses.fields(cls)
        keys = [field.name for field in fields if field.init]
        positional = [field.name for field in fields if field.init and not field.kw_only]

        @functools.wraps(validate)
        def initialise(self: Any, *args: Any, **kwargs: Any) -> None:
            if len(args) > len(positional):
                raise InputError(f"{cls.__name__}: too many arguments; it takes {keys}")
            try:
                # By keyword, so that an error names the parameter and not its position.
                validate(self, **dict(zip(positional, args, strict=False)), **kwargs)
            except pydantic.ValidationError as error:
                raise explain(error, cls.__name__, keys) from None

        cls.__init__ = initialise  # type: ignore[method-assign]
        _DEFINED.append(cls)

    @property
    def name(self) -> str:
        """The name that specs and results use."""
        return type(self).__name__

    def settings(self) -> dict[str, Any]:
        """The arguments that would build this object again."""
        return {f.name: getattr(self, f.name) for f in dataclasses.fields(self) if f.init}

    @classmethod
    def is_built_in(cls) -> bool:
        """Whether unswayed ships this class."""
        return cls.__module__.startswith("unswayed.")

    @classmethod
    def registered(cls) -> dict[str, type[Self]]:
        """Every usable class of this kind by name. Users' classes never hide built-in ones."""
        found: dict[str, type[Self]] = {}
        for kind in _DEFINED:
            name = kind.__name__
            if not issubclass(kind, cls) or inspect.isabstract(kind) or name.startswith("_"):
                continue
            if name not in found or not found[name].is_built_in():
                found[name] = kind
        return found

    @classmethod
    def named(cls, name: str) -> type[Self]:
        """The class of this kind called `name`."""
        known = cls.registered()
        if name in known:
            return known[name]
        for kind in reversed(_DEFINED):
            if kind.__name__ == name and issubclass(kind, cls) and not kind.is_built_in():
                lacking = ", ".join(sorted(kind.__abstractmethods__)) or "a name without `_`"
                raise InputError(f"{name} cannot be used: it lacks {lacking}")
        raise unknown(cls.__name__.lower(), name, known)

    @classmethod
    def expect(cls, value: object) -> Self:
        """`value`, if it is of this kind."""
        if isinstance(value, cls):
            return value
        kind = cls.__name__.lower()
        if isinstance(value, type) and issubclass(value, cls):
            raise InputError(f"the {kind} is a class; call it: {value.__name__}(...)")
        raise InputError(f"the {kind} should be of type {_path(cls)}, not {_path(type(value))}")


def _path(kind: type) -> str:
    """A class as users write it, since several packages have a `Learner` or a `Lock`."""
    if issubclass(kind, Component) and kind.is_built_in():
        return f"{kind.__module__.split('.')[1]}.{kind.__name__}"
    return kind.__name__
