"""The options of a launch, and the enumerations that other calls share."""

import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, TypeAlias, TypedDict, TypeVar

Member = TypeVar("Member", bound=enum.Enum)


def member_of(kind: type[Member], value: object) -> Member:
    """A member of an enumeration, or the one whose name is `value` in lower case."""
    if isinstance(value, kind):
        return value
    if isinstance(value, str) and value.upper() in kind.__members__:
        return kind[value.upper()]
    names = ", ".join(repr(name.lower()) for name in kind.__members__)
    error = ValueError if isinstance(value, str) else TypeError
    raise error(f"expected one of {names}, or a member of {kind.__name__}, not {value!r}")


class Access(enum.IntEnum):
    """What may be done to some memory."""

    READ = 1
    OVERWRITE = 2
    """Every element is written and none is read first, so none is copied in."""
    READ_WRITE = 3


class Priority(enum.IntEnum):
    """Work of a higher priority goes first."""

    BACKGROUND = 1
    LOW = 2
    NORMAL = 3
    HIGH = 4
    URGENT = 5


AccessLike: TypeAlias = Access | Literal["read", "overwrite", "read_write"]
PriorityLike: TypeAlias = Priority | Literal["background", "low", "normal", "high", "urgent"]


class HasSelector(Protocol):
    @property
    def selector(self) -> str: ...


class HasName(Protocol):
    @property
    def name(self) -> str: ...


DeviceLike: TypeAlias = str | HasSelector


def selector_of(device: DeviceLike) -> str:
    selector = getattr(device, "selector", device)
    if not isinstance(selector, str):
        raise TypeError(f"expected a device or a selector, not {type(device).__name__}")
    return selector


def priority_of(value: object) -> Priority:
    return member_of(Priority, value)


@dataclass(frozen=True)
class Retry:
    """What is done about a failure that is not the caller's mistake. None: as the policy says."""

    attempts: int | None = None
    """On each device, the first included."""
    backoff: float | None = None
    """Seconds before the second attempt. It doubles for each one after."""
    other_devices: bool | None = None
    """Whether the launch goes on to another device."""

    def __post_init__(self) -> None:
        if self.attempts is not None and self.attempts < 1:
            raise ValueError(f"a launch has 1 attempt or more, not {self.attempts}")


def pack_retry(retry: object) -> tuple[int, int, float]:
    if not isinstance(retry, Retry):
        raise TypeError(f"`retry` takes a Retry, not {type(retry).__name__}")
    flags = 0 if retry.other_devices is None else 2 if retry.other_devices else 1
    # The library reads 0 as the policy's, so no backoff is its shortest.
    return flags, retry.attempts or 0, 0 if retry.backoff is None else retry.backoff or 1e-9


@dataclass(frozen=True, kw_only=True)
class Division:
    """A promise that work item `i` touches only row `i // items_per_row` and its halo."""

    halo_rows: int = 0
    """Also read on each side."""
    row_bytes: int = 0
    """0: a row has one element for each work item across the other dimensions."""
    offset_bytes: int = 0
    items_per_row: int = 1


@dataclass(frozen=True)
class Split:
    """How one launch is cut to run on several devices at once."""

    divisions: Mapping[str, Division]
    """By parameter. Each that is written needs one, and the others are read whole."""
    shares: Mapping[str, float] = field(default_factory=dict)
    """Fixed weights by selector. With none, devices share by their measured speed."""
    dimension: int | None = None
    """The dimension of `size` that is cut: 0, 1 or 2. None: the last."""

    def __post_init__(self) -> None:
        if self.dimension not in (None, 0, 1, 2):
            raise ValueError(f"a split's dimension is 0, 1 or 2, not {self.dimension!r}")
        if not isinstance(self.divisions, Mapping) or not all(
            isinstance(division, Division) for division in self.divisions.values()
        ):
            raise TypeError("`divisions` maps the names of parameters to Divisions")


def pack_split(split: object) -> tuple[int, tuple[object, ...], tuple[object, ...]]:
    if not isinstance(split, Split):
        raise TypeError(f"`split` takes a Split, not {type(split).__name__}")
    return (
        0 if split.dimension is None else split.dimension + 1,
        tuple(
            (name, each.halo_rows, each.row_bytes, each.offset_bytes, each.items_per_row)
            for name, each in split.divisions.items()
        ),
        tuple((selector_of(device), weight) for device, weight in split.shares.items()),
    )


class WorkOptions(TypedDict, total=False):
    """The keywords that any submitted work takes. None is each one's default."""

    device: DeviceLike | None
    fallback: bool | None
    timeout: float | None
    retry: Retry | None
    priority: PriorityLike | None
    tenant: str | HasName | None
    transactional: bool | None
    trace: str | None


def check_work_options(options: WorkOptions) -> dict[str, Any]:
    """For a call that passes its keywords on to one which would take more."""
    if unknown := options.keys() - WorkOptions.__optional_keys__:
        raise TypeError(f"there is no option {min(unknown)!r} here")
    return dict(options)


class LaunchOptions(WorkOptions, total=False):
    """The keywords of a launch that are not its kernel's arguments."""

    size: int | Sequence[int] | None
    local: int | Sequence[int] | None
    split: Split | None
