"""Simple expressions of branches. They are parsed and walked, and never executed."""

from __future__ import annotations

import ast
import difflib
import functools
import operator
import re
from collections.abc import Callable, Collection, Iterable
from typing import Any

import numpy as np

from mhou_hep.core.errors import MhouError

from .weights import first_line, is_awkward

#: The most characters in an expression, and the deepest nesting.
LONGEST, DEEPEST = 2000, 100
_ARITHMETIC: dict[type, Any] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
_COMPARISONS: dict[type, Any] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}
_LOGIC: dict[type, Any] = {
    **dict.fromkeys((ast.And, ast.BitAnd), np.logical_and),
    **dict.fromkeys((ast.Or, ast.BitOr), np.logical_or),
    **dict.fromkeys((ast.Not, ast.Invert), np.logical_not),
}
_ELEMENTWISE = ("abs", "sqrt", "exp", "log", "log10", "sin", "cos", "tan", "sinh", "cosh", "tanh")
_OF_TWO = {"arctan2": np.arctan2, "hypot": np.hypot, "min": np.minimum, "max": np.maximum}
_PER_EVENT = ("sum", "count", "min", "max", "any", "all")
_C_WORDS = {"&&": " and ", "||": " or ", "!": " ~"}

Step = Callable[[Any], Any]


def need_branches(wanted: Iterable[str], present: Collection[str]) -> None:
    """Refuse a branch that is not there, and suggest some that are."""
    for name in sorted(map(str, wanted)):
        if name not in present:
            near = difflib.get_close_matches(name, list(present)) or sorted(present)[:15]
            raise MhouError(f'There is no branch "{name}". There are, for one: {", ".join(near)}.')


def _number(value: Any) -> Any:
    """In float64, so that unsigned counters do not wrap around."""
    return np.multiply(value, np.float64(1))


def _truth(value: Any) -> Any:
    """A truth value, which is false for an object that the event lacks."""
    if is_awkward(value):
        import awkward as ak

        return ak.fill_none(value != 0, False, axis=-1)
    return value != 0


def _strict_truth(value: Any) -> Any:
    if "bool" not in str(value.type.content if is_awkward(value) else np.asarray(value).dtype):
        raise TypeError("& and | join truth values: write (a > 1) & (b < 2), or a > 1 and b < 2")
    return _truth(value)


def _jagged(value: Any) -> Any:
    if not is_awkward(value) or value.ndim < 2:
        raise TypeError("this needs a branch with a list for each event")
    return value


def _per_event(name: str, value: Any) -> Any:
    import awkward as ak

    value = _jagged(value)
    if name == "count" and "bool" in str(value.type.content):
        name = "sum"
    return getattr(ak, name)(_number(value) if name == "sum" else value, axis=-1)


def _item(value: Any, place: int) -> Any:
    """The object at this place in each event, or None."""
    import awkward as ak

    return ak.firsts(_jagged(value)[:, place : place + 1 or None])


def _selected(value: Any, mask: Any) -> Any:
    if "bool" not in str(_jagged(mask).type.content):
        raise TypeError("an index must be a whole number, or a condition on the objects")
    return _jagged(value)[_truth(mask)]


class Expression:
    """Arithmetic, comparisons and logic on branches, for a mapping of arrays.

    ``x[0]`` is the first object of each event, if there is one, and ``x[y > 2]`` selects objects.
    The functions are abs, sqrt, exp, log, log10, sin, cos, tan, sinh, cosh, tanh, arctan2, hypot,
    min and max of two values; and sum, count, min, max, any and all over the objects of an event.

    >>> Expression("sqrt(x**2 + y**2) < 6 and not x < 0")({"x": np.array([3, -3]), "y": 4})
    array([ True, False])
    """

    def __init__(self, text: str) -> None:
        self.text = text
        #: The branches that it reads.
        self.branches: set[str] = set()
        if len(text) > LONGEST:
            raise MhouError(f"An expression is limited to {LONGEST} characters. Shorten it.")
        plain = re.sub(r"&&|\|\||!(?!=)", lambda match: _C_WORDS[match[0]], text)
        try:
            if "#" in plain:
                raise SyntaxError("it holds a #")
            self._run = self._step(ast.parse(" ".join(plain.split()), mode="eval").body, 0)
        except (SyntaxError, ValueError, OverflowError, RecursionError, MemoryError) as error:
            raise MhouError(
                f'"{text}" is not an expression of branches: {getattr(error, "msg", error)}.'
            ) from None

    def __reduce__(self) -> tuple[Any, ...]:
        return Expression, (self.text,)

    def __call__(self, arrays: Any) -> Any:
        """The value for each event."""
        try:
            with np.errstate(all="ignore"):
                return self._run(arrays)
        except (TypeError, ValueError, IndexError) as error:
            raise MhouError(f'"{self.text}" cannot be worked out: {first_line(error)}.') from None

    def _step(self, node: ast.AST, depth: int) -> Step:
        if depth > DEEPEST:
            raise ValueError(f"it is nested more than {DEEPEST} deep")

        def apply(function: Any, *nodes: ast.AST, each: Step = lambda value: value) -> Step:
            steps = [self._step(inner, depth + 1) for inner in nodes]
            return lambda arrays: function(*(each(step(arrays)) for step in steps))

        match node:
            case ast.Constant(value=int() | float() as value):
                number = value if isinstance(value, bool) else np.float64(value)
                return lambda _arrays: number
            case ast.Name() | ast.Attribute() if re.fullmatch(r"[\w.]+", name := ast.unparse(node)):
                self.branches.add(name)
                return operator.itemgetter(name)
            case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC:
                return apply(_ARITHMETIC[type(op)], left, right, each=_number)
            case ast.BinOp(left, op, right) if type(op) in _LOGIC:
                return apply(_LOGIC[type(op)], left, right, each=_strict_truth)
            case ast.UnaryOp(sign, operand):
                if type(sign) in _LOGIC:
                    return apply(np.logical_not, operand, each=_truth)
                return apply(_ARITHMETIC[type(sign)], operand, each=_number)
            case ast.BoolOp(word, operands):
                join = functools.partial(functools.reduce, _LOGIC[type(word)])
                return apply(lambda *values: join(values), *operands, each=_truth)
            case ast.Compare(left, ops, others) if all(type(op) in _COMPARISONS for op in ops):
                return apply(functools.partial(_compare, ops), left, *others, each=_number)
            case ast.Subscript(objects, index):
                if re.fullmatch(r"-?\d{1,6}", place := ast.unparse(index)):
                    return apply(functools.partial(_item, place=int(place)), objects)
                return apply(_selected, objects, index)
            case ast.Call(ast.Name(name), [argument], []) if name in _ELEMENTWISE:
                return apply(getattr(np, name), argument, each=_number)
            case ast.Call(ast.Name(name), [argument], []) if name in _PER_EVENT:
                return apply(functools.partial(_per_event, name), argument)
            case ast.Call(ast.Name(name), [first, second], []) if name in _OF_TWO:
                return apply(_OF_TWO[name], first, second, each=_number)
            case ast.Call():
                known = ", ".join(dict.fromkeys((*_ELEMENTWISE, *_OF_TWO, *_PER_EVENT)))
                raise ValueError(f"{ast.unparse(node)} is no call of one of {known}")
        raise ValueError(f"{ast.unparse(node)} is not allowed")


def _compare(ops: list[ast.cmpop], *values: Any) -> Any:
    steps = zip(ops, values, values[1:], strict=False)
    found = (_truth(_COMPARISONS[type(op)](a, b)) for op, a, b in steps)
    return functools.reduce(np.logical_and, found)
