"""Environments, attackers and learners as frozen, validated, registered parameter objects."""

import dataclasses
import functools
import inspect
import reprlib
from abc import ABC
from collections.abc import Mapping
from typing import Any, ClassVar, Self, dataclass_transform

import pydantic
from pydantic_core import CoreSchema, core_schema, to_jsonable_python

from unswayed.core.errors import InputError, unknown
from unswayed.core.plain import decode, encode, parse_call
from unswayed.core.validation import explain

_CONFIG = pydantic.ConfigDict(extra="forbid", arbitrary_types_allowed=True)
_DEFINED: list[type[Component]] = []


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
class Component(ABC):
    """Annotate a subclass's parameters as for a dataclass; defining it registers it.

    Checks that span several parameters go in `__post_init__` and raise `ValueError`. A
    parameter whose type is a component also takes whatever `from_plain` does.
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
        def initialise(self: Any, /, *args: Any, **kwargs: Any) -> None:
            if len(args) > len(positional):
                raise InputError(f"{cls.__name__}: too many arguments; it takes {keys}")
            if twice := kwargs.keys() & positional[: len(args)]:
                raise InputError(f"{cls.__name__}: {min(twice)} is given twice")
            try:
                # By keyword, so that an error names the parameter and not its position.
                validate(self, **dict(zip(positional, args, strict=False)), **kwargs)
            except pydantic.ValidationError as error:
                raise explain(error, cls.__name__, keys) from None

        cls.__init__ = initialise  # type: ignore[assignment,method-assign]
        _DEFINED.append(cls)

    @classmethod
    def __get_pydantic_core_schema__(
        cls, source: Any, handler: pydantic.GetCoreSchemaHandler
    ) -> CoreSchema:
        if not vars(cls).get("__pydantic_complete__"):  # the class's own parameters
            return handler(source)

        def nested(value: object) -> Component:
            try:
                return cls.from_plain(value)
            except InputError as error:  # the parameter's own name will stand first
                raise ValueError(str(error).removeprefix(f"the {cls.__name__.lower()} ")) from None

        as_plain = core_schema.plain_serializer_function_ser_schema(cls.to_plain, when_used="json")
        return core_schema.no_info_plain_validator_function(nested, serialization=as_plain)

    @property
    def name(self) -> str:
        """The name that specs and results use."""
        return type(self).__name__

    def settings(self) -> dict[str, Any]:
        """The arguments that would build this object again."""
        return {f.name: getattr(self, f.name) for f in dataclasses.fields(self) if f.init}

    def to_plain(self) -> dict[str, Any]:
        """The name and the settings as JSON data, in the form of a spec's table.

        Raises:
            InputError: If `from_plain` could not build this object again.
        """
        try:
            plain, parts = _flattened(self)
            twin_parts = _flattened(self.role().from_plain(plain))[1]
        except ValueError as error:
            raise InputError(f"{self.name} could not be loaded again: {error}") from None
        if len(parts) != len(twin_parts):
            raise InputError(f"annotate the parameter of {self.name} that holds a {parts[-1].name}")
        for part, twin in zip(parts, twin_parts, strict=True):
            if part.is_built_in() != twin.is_built_in():
                kind = part.role().__name__.lower()
                raise InputError(f"rename your {part.name}: it would load as the built-in {kind}")
        return plain

    @classmethod
    def from_plain(cls, plain: object) -> Self:
        """A component of this kind. Nothing is evaluated or imported: the class must be defined.

        Args:
            plain: A table of a `name` and settings, text such as "UCB1" or "ExpRb(budget=500)",
                or the component itself.
        """
        kind = cls.__name__.lower()
        if not isinstance(plain, str | Mapping):
            return cls.expect(plain)
        try:
            if isinstance(plain, Mapping):
                positional, settings = list[Any](), {**decode(dict(plain))}
                name = settings.pop("name", None)
            else:
                name, positional, settings = parse_call(plain.strip() + "()" * ("(" not in plain))
                spellings = {known.lower(): known for known in cls.registered()}
                name = name if name in spellings.values() else spellings.get(name.lower(), name)
        except SyntaxError, ValueError, TypeError, RecursionError, MemoryError:
            raise InputError(
                f"the {kind} {reprlib.repr(plain)} cannot be read; write Name or Name(setting=1)"
            ) from None
        if not isinstance(name, str):
            raise InputError(f'the {kind} needs a name, such as name = "..."; see `unswayed list`')
        return cls.named(name)(*positional, **settings)

    @classmethod
    def role(cls) -> type[Component]:
        """The kind that this class is one of, such as a problem's `Learner`."""
        return next((base for base in cls.__mro__ if Component in base.__bases__), cls)

    @classmethod
    def is_built_in(cls) -> bool:
        """Whether unswayed ships this class."""
        return cls.__module__.startswith("unswayed.")

    @classmethod
    def registered(cls) -> dict[str, type[Self]]:
        """Every usable class of this kind by name. Users' classes never hide built-in ones."""
        return dict(_registered(cls, len(_DEFINED)))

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


@functools.lru_cache(32)
def _registered(base: type[Component], defined: int) -> dict[str, Any]:
    found: dict[str, type[Component]] = {}
    for kind in _DEFINED[:defined]:
        name = kind.__name__
        if not issubclass(kind, base) or inspect.isabstract(kind) or name.startswith("_"):
            continue
        if name not in found or not found[name].is_built_in():
            found[name] = kind
    return found


def _flattened(component: Component) -> tuple[dict[str, Any], list[Component]]:
    """The plain form, and every component within it."""
    parts: list[Component] = []

    def other(value: object) -> Any:
        if not isinstance(value, Component):
            return to_jsonable_python(value, inf_nan_mode="strings")
        parts.append(value)
        return {"name": value.name} | encode(value.settings(), other)

    return other(component), parts


def _path(kind: type) -> str:
    """A class as users write it, since several packages have a `Learner` or a `Lock`."""
    if issubclass(kind, Component) and kind.is_built_in():
        return f"{kind.__module__.split('.')[1]}.{kind.__name__}"
    return kind.__name__
