"""Why a launch would go where it would. docs/explaining.md says how to read it."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from ._errors import Error
from ._records import build, member


class Verdict(StrEnum):
    """What becomes of one device. All but the first three rule it out."""

    CHOSEN = "chosen"
    POSSIBLE = "possible"
    FALLBACK = "fallback"
    POLICY = "policy"
    SELECTOR = "selector"
    NO_VARIANT = "no-variant"
    DOES_NOT_COMPILE = "does-not-compile"
    MEMORY = "memory"
    LIMIT = "limit"
    LOST = "lost"
    FAILING = "failing"
    SUSPECT = "suspect"
    OTHER_ROUTE = "other-route"
    BUSY = "busy"


class Basis(StrEnum):
    """What a predicted time rests on."""

    NONE = "none"
    GUESSED = "guessed"
    SCALED = "scaled"
    REMEMBERED = "remembered"
    MEASURED = "measured"


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """One device's predicted times for a step, or what rules it out."""

    device: str
    verdict: Verdict
    reason: str
    basis: Basis
    is_ready: bool
    """The kernel is compiled and loaded there. The times leave that work out."""
    queue_seconds: float
    copy_seconds: float
    run_seconds: float
    finish_seconds: float


@dataclass(frozen=True, kw_only=True)
class Step:
    """A kernel's launch, one step of a plan, or one part of a split launch."""

    kernel: str
    device: str | None
    """Where it would go, if anywhere."""
    reason: str
    candidates: tuple[Candidate, ...]
    """The chosen device first, then the others that are possible, the soonest first."""


@dataclass(frozen=True, kw_only=True)
class Explanation:
    """What Kernel.explain gives. Print it for a table."""

    steps: tuple[Step, ...]
    error: Error | None
    """What the launch would raise."""
    text: str = field(repr=False)

    def __str__(self) -> str:
        return self.text


def _candidate(fields: dict[str, Any]) -> Candidate:
    verdict = member(Verdict, fields["verdict"], first=1)
    return build(Candidate, fields, verdict=verdict, basis=member(Basis, fields["basis"], first=0))


def make_explanation(
    steps: list[tuple[dict[str, Any], list[dict[str, Any]]]], error: Error | None, text: str
) -> Explanation:
    return Explanation(
        steps=tuple(
            build(Step, step, candidates=tuple(map(_candidate, verdicts)))
            for step, verdicts in steps
        ),
        error=error,
        text=text,
    )
