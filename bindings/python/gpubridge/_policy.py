"""Policies: which devices a runtime uses, and how much of them."""

import json
import os
import re
from collections.abc import Mapping
from datetime import timedelta
from enum import Enum
from typing import Any, Self, TypeAlias

import numpy as np

from . import _core
from ._errors import PolicyError


class Policy:
    """Settings for a Runtime. docs/policy.md lists the keys.

    `settings` has the shape of a policy file, except that a key may be dotted:

        Policy({"backends": ["cuda", "cpu"], "memory.pool_limit": "1GiB"})

    A misspelt key or a bad value raises PolicyError.
    """

    def __init__(self, settings: Mapping[str, object] | None = None) -> None:
        # The library's policy never changes. A change puts another in its place.
        self._capsule = _core.policy_parse("")
        if settings is not None:
            self.update(settings)

    @classmethod
    def _holding(cls, capsule: object) -> Self:
        policy = cls.__new__(cls)
        policy._capsule = capsule
        return policy

    @classmethod
    def parse(cls, yaml: str) -> Self:
        """The policy that YAML text gives."""
        return cls._holding(_core.policy_parse(yaml))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """The policy that a YAML file gives."""
        return cls._holding(_core.policy_load(os.fsencode(path)))

    def set(self, key: str, value: object) -> None:
        """Change one key. A list is replaced whole, and a section only in the keys given.

        A size is a number of bytes or a string such as "1GiB". A time is a timedelta or a string
        such as "100us".
        """
        self.update({key: value})

    def update(self, settings: Mapping[str, object]) -> None:
        """Change several keys. After a failure none has changed."""
        if not isinstance(settings, Mapping):
            raise TypeError(
                f"settings must be a mapping, not {type(settings).__name__}; "
                "Policy.parse takes YAML text, and Policy.load a path"
            )
        capsule = self._capsule
        put_off = {}
        for key, value in _nest(settings).items():
            try:
                capsule = _with(capsule, key, value)
            except PolicyError:
                put_off[key] = value  # it may refer to a later section, as a tenant's name does
        for key, value in put_off.items():
            capsule = _with(capsule, key, value)
        self._capsule = capsule

    def check(self) -> None:
        """Raise PolicyError if it names a backend that is neither standard nor on plugins.path."""
        _core.policy_check(self._capsule)

    def format(self) -> str:
        """The policy, defaults included, as YAML that loads again."""
        return _core.policy_format(self._capsule)

    def __str__(self) -> str:
        return self.format()

    def __eq__(self, other: object) -> bool:
        return self.format() == other.format() if isinstance(other, Policy) else NotImplemented

    def __reduce__(self) -> tuple[object, tuple[str]]:
        return type(self).parse, (self.format(),)


PolicyLike: TypeAlias = Policy | Mapping[str, object] | str | os.PathLike[str]


def as_capsule(policy: PolicyLike) -> object:
    if isinstance(policy, Mapping):
        policy = Policy(policy)
    elif isinstance(policy, str) and re.search(r":\s", policy) and not os.path.exists(policy):
        raise PolicyError("a str is the path of a policy; Policy.parse takes YAML text")
    elif isinstance(policy, str | os.PathLike):
        policy = Policy.load(policy)
    if not isinstance(policy, Policy):
        raise TypeError(f"a policy is a Policy, a mapping or a path, not {type(policy).__name__}")
    return policy._capsule


def _with(capsule: object, key: str, value: object) -> object:
    yaml = json.dumps(value, ensure_ascii=False)  # JSON is YAML
    try:
        return _core.policy_parse(_core.policy_format(capsule), key, yaml)
    except PolicyError as error:
        raise PolicyError(str(error).removeprefix("gb_policy_set: ")) from None


def _nest(settings: Mapping[str, object]) -> dict[str, Any]:
    """Turns dotted keys into sections, so that keys which limit each other change together."""
    tree: dict[str, Any] = {}
    for key, value in settings.items():
        if not isinstance(key, str):
            raise TypeError(f"a policy's keys are strings, and {key!r} is not")
        first, dot, rest = key.partition(".")
        _merge(tree, first, _nest({rest: value}) if dot else _plain(key, value))
    return tree


def _merge(tree: dict[str, Any], key: str, value: object) -> None:
    if key not in tree:
        tree[key] = value
    elif isinstance(value, dict) and isinstance(tree[key], dict):
        for inner, inner_value in value.items():
            _merge(tree[key], inner, inner_value)
    else:
        raise PolicyError(f"the key `{key}` is given twice")


def _plain(key: str, value: object) -> object:
    """The value in the types that JSON has."""
    match value:
        case Mapping():
            return _nest(value)
        case list() | tuple():
            return [_plain(key, item) for item in value]
        case Enum():
            return value.name.lower()
        case np.bool_() | np.integer() | np.floating():
            return _plain(key, value.item())
        case str() | int() | float():
            return value
        case timedelta():
            return f"{value // timedelta(microseconds=1)}us"
        case os.PathLike():
            return os.fsdecode(value)
    raise TypeError(f"the policy's `{key}` cannot be {value!r}")
