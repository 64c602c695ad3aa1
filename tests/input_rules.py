"""Try public functions with the package's rules for inputs.

A test module lists one valid :class:`Call` for each public function. :func:`trials` derives the
variations that must change nothing, and the faults that must be refused by name.
"""

import copy
import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
import pandas as pd
import pytest

LABELLED = (pd.Series, pd.DataFrame)
UNITS = (1e-6, 1e6)


@dataclass
class Call:
    """A valid call, and what its arguments mean.

    ``read`` turns the result into a number, an array or a tuple of them.
    ``units`` are pairs of the arguments' and the results' powers of one unit, as in
    ``({"y": 1, "noise_variance": 2}, (1, 2))``; ``shifts`` are pairs of the arguments that move
    together and the results' multiples of that move. ``rows`` are groups of arguments whose rows
    may be shuffled together. ``signed`` numbers may be negative; ``gaps`` may hold NaN.
    ``exempt`` maps an argument, or a trial such as ``"y-column"``, to the reason that it is left
    out. ``covers`` lists the public callables that ``function`` stands for, if it is a wrapper.
    """

    function: Callable
    arguments: dict
    read: Callable = lambda result: result
    units: tuple = ()
    shifts: tuple = ()
    rows: tuple = ()
    signed: tuple = ()
    gaps: tuple = ()
    exempt: dict = field(default_factory=dict)
    covers: tuple = ()
    rtol: float = 1e-7
    label: str = ""

    def __call__(self, **changes):
        result = self.read(self.function(**{**self.arguments, **changes}))
        parts = result if isinstance(result, tuple) else (result,)
        return [np.array(part, dtype=float) for part in parts]

    @cached_property
    def answer(self):
        return self()

    def assert_answer(self, parts):
        for part, right in zip(parts, self.answer, strict=True):
            size = np.abs(right[np.isfinite(right)]).max()
            np.testing.assert_allclose(part, right, rtol=0, atol=self.rtol * size, strict=True)


def trials(calls):
    """Parameters for a test that takes one argument and calls it."""
    found = []
    for call in calls:
        name = call.label or call.function.__qualname__
        named = dict(_trials(call))
        assert set(call.exempt) <= {*named, *call.arguments}, f"{name} has an idle exemption"
        found += [
            pytest.param(trial, id=f"{name}-{key}")
            for key, trial in named.items()
            if key not in call.exempt and key.split("-")[0] not in call.exempt
        ]
    return found


def untried(calls, *modules):
    """Public functions and methods that take arguments, and that no call covers."""
    tried = {_plain(f) for call in calls for f in (call.function, *call.covers)}
    public = {}
    for module in modules:
        for name in module.__all__:
            member = getattr(module, name)
            if inspect.isfunction(member):
                public[member] = name
            elif inspect.isclass(member):
                for key, method in inspect.getmembers(member, inspect.isfunction):
                    takes_arguments = len(inspect.signature(method).parameters) > 1
                    ours = method.__module__.startswith("bayesfin")
                    if ours and takes_arguments and (key == "__call__" or key[0] != "_"):
                        public[method] = method.__qualname__
    return sorted(name for function, name in public.items() if function not in tried)


def _plain(function):
    if inspect.isclass(function) or inspect.isroutine(function):
        return getattr(function, "__func__", function)
    return type(function).__call__


def _trials(call):
    yield "repeatable", partial(_repeats_and_leaves_inputs_alone, call)
    for name, value in call.arguments.items():
        for kind, same in _same_meaning(value):
            yield f"{name}-{kind}", partial(_changes_nothing, call, {name: same})
        for kind, fault in () if name == "rng" else _faults(call, name, value):
            yield f"{name}-{kind}", partial(_is_refused, call, name, fault)
    for names in call.rows:
        yield f"shuffled {', '.join(names)}", partial(_ignores_order, call, names)
    for powers, result_powers in call.units:
        for unit in UNITS:
            key = f"{', '.join(powers)} times {unit:g}"
            yield key, partial(_follows_unit, call, powers, result_powers, unit)
    for names, multiples in call.shifts:
        yield f"shifted {', '.join(names)}", partial(_follows_shift, call, names, multiples)


def _same_meaning(value):
    if isinstance(value, np.ndarray):
        yield "list", value.tolist()
        if value.ndim == 1:
            yield "series", pd.Series(value)
            yield "column", value[:, None]
        if value.ndim == 2:
            yield "frame", pd.DataFrame(value)
            yield "fortran", np.asfortranarray(value)
    elif isinstance(value, int | float) and not isinstance(value, bool):
        yield "numpy", np.array(value)[()]


def _faults(call, name, value):
    if isinstance(value, (np.ndarray, *LABELLED)):
        if name not in call.gaps:
            yield "nan", _with_last(value, np.nan)
        yield "infinite", _with_last(value, np.inf)
        yield "text", _with_last(value, "many", object)
        yield "empty", value[:0]
        yield "extra axes", np.stack([np.stack([value] * 2, axis=-1)] * 2, axis=-1)
    elif isinstance(value, str):
        yield "unknown", "no such thing"
    elif isinstance(value, int | float) and not isinstance(value, bool):
        yield "nan", np.nan
        yield "text", "many"
        if name not in call.signed:
            yield "negative", -1
        if isinstance(value, int):
            yield "fraction", value + 0.5


def _with_last(value, entry, dtype=float):
    spoilt = value.astype(dtype)
    (spoilt.iloc if isinstance(value, LABELLED) else spoilt)[(-1,) * value.ndim] = entry
    return spoilt


def _repeats_and_leaves_inputs_alone(call):
    arrays = {k: v for k, v in call.arguments.items() if isinstance(v, (np.ndarray, *LABELLED))}
    lent = copy.deepcopy(arrays)
    call.assert_answer(call(**lent))
    for name, array in lent.items():
        np.testing.assert_array_equal(array, arrays[name])
        assert isinstance(array, LABELLED) or array.flags.writeable


def _changes_nothing(call, changes):
    call.assert_answer(call(**changes))


def _is_refused(call, name, fault):
    with pytest.raises(ValueError, match=rf"(?<!\w){re.escape(name)}(?!\w)"):
        call.function(**{**call.arguments, name: fault})


def _ignores_order(call, names):
    """Shuffle the rows together; then, with labels on them, all but the first argument's."""
    values = {name: call.arguments[name] for name in names}
    order = np.random.default_rng(0).permutation(len(values[names[0]]))
    _changes_nothing(call, {name: value.take(order, axis=0) for name, value in values.items()})
    if len(names) > 1:
        tables = {k: (pd.Series if v.ndim == 1 else pd.DataFrame)(v) for k, v in values.items()}
        _changes_nothing(call, {**tables, **{k: tables[k].take(order) for k in names[1:]}})


def _follows_unit(call, powers, result_powers, unit):
    parts = call(**{name: call.arguments[name] * unit**power for name, power in powers.items()})
    call.assert_answer([part / unit**p for part, p in zip(parts, result_powers, strict=True)])


def _follows_shift(call, names, multiples):
    shift = 1e4 * np.nanstd(call.arguments[names[0]])
    parts = call(**{name: call.arguments[name] + shift for name in names})
    call.assert_answer([part - m * shift for part, m in zip(parts, multiples, strict=True)])
