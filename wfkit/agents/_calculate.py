"""Arithmetic for models, in decimals. Nothing is evaluated as Python."""

import ast
import operator
import re
from collections.abc import Callable
from decimal import ROUND_HALF_UP, Context, Decimal, localcontext
from typing import Any

from wfkit._errors import InputError
from wfkit.engine.tools._tool import tool

_LONGEST = 500
_SIGNS = str.maketrans({"×": "*", "÷": "/", "−": "-", "^": "**"})
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "min": min,
    "max": max,
    "abs": abs,
    "sqrt": Decimal.sqrt,
    "round": lambda number, places=0: round(number, int(places)),
}


@tool(timeout=None)
def calculate(expression: str) -> float:
    """Work out an expression of numbers with + - * / ^ ( ), min, max, abs, sqrt and round."""
    if len(expression) > _LONGEST:
        raise InputError(f"The expression has more than {_LONGEST} characters.")
    text = expression.translate(_SIGNS).strip()
    # In max(1,200) the comma could be either kind.
    if re.search(r"\d,\d{3}(?!\d)", text):
        raise InputError("Write numbers without commas, and put a space after any other comma.")
    try:
        with localcontext(Context(Emax=100, rounding=ROUND_HALF_UP)):
            value = +_value(ast.parse(text, mode="eval").body)
            return int(value) if value == int(value) else float(value)
    except (SyntaxError, TypeError, ValueError, MemoryError, RecursionError):
        raise InputError(f"{expression!r:.80} is not plain arithmetic on numbers.") from None
    except ArithmeticError:
        raise InputError(f"{expression!r:.80} is undefined or too large.") from None


def _value(node: ast.expr) -> Any:
    match node:
        case ast.Constant(number) if type(number) in (int, float):
            return Decimal(str(number))
        case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](_value(left), _value(right))
        case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](_value(operand))
        case ast.Call(ast.Name(name), arguments, []) if name in _FUNCTIONS:
            return _FUNCTIONS[name](*map(_value, arguments))
    raise ValueError
