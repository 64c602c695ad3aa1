"""Check a learner's answer, and reply to a typical mistake with a hint about it."""

import importlib.util
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from bayesfin.course.evidence import in_order_of
from bayesfin.course.sources import course_folder
from bayesfin.results import building_book

Answer: TypeAlias = Callable[..., Any]
Test: TypeAlias = Callable[[Answer], None]

SOLVED, NOT_YET, NOT_ATTEMPTED = "solved", "not yet", "not attempted"
MARKS = {SOLVED: "✓", NOT_YET: "✗", NOT_ATTEMPTED: "○"}
_COLOURS = {SOLVED: "#009E73", NOT_YET: "#D55E00", NOT_ATTEMPTED: "#888888"}


@dataclass(frozen=True)
class Exercise:
    """An exercise's test, which has the name of the function that it checks, and its hints."""

    number: str
    title: str
    test: Test
    hints: dict[str, str]


@dataclass(frozen=True)
class Verdict:
    """The outcome of a check: "solved", "not yet" or "not attempted", and what to try."""

    number: str
    status: str
    message: str = ""

    def __repr__(self) -> str:
        return f"Exercise {self.number}: {self.status}. {self.message}".strip()

    def _repr_html_(self) -> tuple[str, dict[str, str]]:
        mark, colour = MARKS[self.status], _COLOURS[self.status]
        html = (
            f'<div class="bayesfin-verdict tex2jax_ignore mathjax_ignore" style="padding:.4em .8em;'
            f'border-left:4px solid {colour}"><b>{mark} Exercise {self.number}: {self.status}.</b> '
            f"{escape(self.message)}</div>"
        )
        # A saved notebook keeps this metadata, so no other record of progress is needed.
        return html, {"exercise": self.number, "status": self.status}


class _Wrong(Exception):
    """Carries a hint's name, or a sentence."""


_EXERCISES: dict[str, Exercise] = {}


def exercise(number: str, title: str, /, **hints: str) -> Callable[[Test], Test]:
    """Register the decorated function as the test of an exercise, with its hints by name."""

    def register(test: Test) -> Test:
        _EXERCISES[number] = Exercise(number, title, test, hints)
        return test

    return register


def exercises_of(chapter: int) -> dict[str, Exercise]:
    """A chapter's exercises, by number."""
    module = f"bayesfin.course.checks.chapter{chapter:02d}"
    if importlib.util.find_spec(module):
        importlib.import_module(module)
    numbers = (number for number in _EXERCISES if number.startswith(f"{chapter}."))
    return {n: _EXERCISES[n] for n in sorted(numbers, key=lambda n: int(n.partition(".")[2]))}


def check(number: str, answer: Answer) -> Verdict:
    """Try your function on several inputs, and say whether it solves exercise ``number``."""
    # As floats, 3.1 and 3.10 would be one exercise.
    chapter = number.partition(".")[0] if isinstance(number, str) else ""
    task = exercises_of(int(chapter)).get(number) if chapter.isdecimal() else None
    if task is None:
        raise ValueError(f'There is no exercise {number!r}. Pass its number in quotes, as "2.1".')
    _point_to_own_copy()
    if not callable(answer):
        return Verdict(task.number, NOT_YET, "Pass the function itself, without calling it.")

    def guarded(*arguments: Any, **options: Any) -> Any:
        # Copies, so that an answer which works in place cannot change what it is compared with.
        result = answer(*map(_copy, arguments), **{k: _copy(v) for k, v in options.items()})
        require(result is not None, "Your function returned None. Is a return statement missing?")
        return result

    try:
        task.test(guarded)
    except NotImplementedError:
        return Verdict(task.number, NOT_ATTEMPTED)
    except _Wrong as wrong:
        return Verdict(task.number, NOT_YET, task.hints.get(str(wrong), str(wrong)))
    except Exception as error:
        return Verdict(task.number, NOT_YET, _describe(error, answer))
    return Verdict(task.number, SOLVED)


def _point_to_own_copy() -> None:
    """In JupyterLab, a chapter's link opens the original, where answers would not count."""
    if Path.cwd() == course_folder() / "exercises" and not building_book():
        print("This notebook is the course's original. Keep your answers in its copy in work/.")


def require(condition: Any, hint: str) -> None:
    """End the check unless ``condition`` holds. ``hint`` is a hint's name, or a sentence."""
    if not condition:
        raise _Wrong(hint)


def expect(
    got: Any,
    right: Any,
    /,
    *,
    rtol: float = 1e-6,
    atol: Any = 0.0,
    what: str = "the result",
    **mistakes: Any,
) -> None:
    """End the check unless ``got`` is ``right``, with the hint of the first mistake that fits.

    Values are numbers, arrays, strings or tuples of them. ``rtol`` is relative to the largest
    entry. Axes of length one are ignored, and pandas objects are matched by label.
    """
    fault = _difference(got, right, rtol, atol, what)
    if fault:
        for name, wrong in mistakes.items():
            require(_difference(got, wrong, rtol, atol, what), name)
        raise _Wrong(fault)


def _difference(got: Any, right: Any, rtol: float, atol: Any, what: str) -> str:
    """A sentence on how ``got`` differs from ``right``, or an empty string."""
    if isinstance(right, tuple):
        if not isinstance(got, tuple | list | np.ndarray | pd.Series) or len(got) != len(right):
            return f"For {what}, return {len(right)} values, in the order of the docstring."
        parts = enumerate(zip(got, right), start=1)
        faults = (_difference(a, b, rtol, atol, f"value {i} of {what}") for i, (a, b) in parts)
        return next(filter(None, faults), "")
    if isinstance(right, str):
        return "" if isinstance(got, str) and got == right else f"For {what}, {got!r} is not right."
    got = in_order_of(right, got)
    try:
        a = np.squeeze(np.asarray(got, dtype=float))
    except (TypeError, ValueError):
        return f"For {what}, numbers were expected, but you returned a {type(got).__name__}."
    b = np.squeeze(np.asarray(right, dtype=float))
    if a.shape != b.shape:
        return f"For {what}, you gave shape {np.shape(got)}, and it should be {np.shape(right)}."
    # The floor forgives round-off where the right answer is exactly zero.
    scale = np.abs(b[np.isfinite(b)]).max(initial=0.0) or 1e-6
    close = np.isclose(a, b, rtol=0, atol=atol + rtol * scale, equal_nan=True)
    if close.all():
        return ""
    place = tuple(np.argwhere(~close)[0])
    where = f" at index {', '.join(map(str, place))}" if place else ""
    return f"For {what}{where}, you gave {a[place]:.7g} on a test input, not {b[place]:.7g}."


def _copy(value: Any) -> Any:
    return value.copy() if isinstance(value, np.ndarray | pd.Series | pd.DataFrame) else value


def _describe(error: Exception, answer: Answer) -> str:
    source = getattr(getattr(answer, "__code__", None), "co_filename", None)
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == source]
    fault = f"{type(error).__name__}: {error}"
    if frames:
        return f"Line {frames[-1].lineno} of your cell raised {fault}"
    return f"Your arguments or result differ from what the docstring describes ({fault})."
