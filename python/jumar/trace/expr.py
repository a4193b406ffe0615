"""Scalar values that are known only when the kernel runs, each held as its text in the IR."""

from __future__ import annotations

import itertools
import numbers
import operator
import re
from collections.abc import Callable, Iterator
from enum import IntEnum
from typing import Any, TypeAlias

from jumar.errors import JumarTypeError, JumarValueError
from jumar.trace.builder import SYMBOL_MARK, active, current
from jumar.trace.dtypes import (
    BOOL,
    E8M0,
    F32,
    FP4,
    I32,
    I64,
    U64,
    DType,
    TypeName,
    as_dtype,
    common_dtype,
    type_name,
)
from jumar.trace.folding import INTEGER_FOLDS, REAL_FOLDS, TESTS, Terms, combine, constant_of
from jumar.trace.values import Named, Traced, Vector, describe

Index: TypeAlias = "int | Expr"
Scalar: TypeAlias = "int | float | Expr"

_TIGHT = 5
_INFIX = {
    "eq": ("==", 1),
    "ne": ("!=", 1),
    "lt": ("<", 2),
    "le": ("<=", 2),
    "gt": (">", 2),
    "ge": (">=", 2),
    "add": ("+", 3),
    "sub": ("-", 3),
    "mul": ("*", 4),
    "div": ("/", 4),
}
_BITWISE = ("and", "or", "xor", "not", "shl", "shr")
_OVERFLOWING = ("add", "sub", "mul", "neg")
_ON_BOOLS = (*TESTS, "and", "or", "xor", "not", "min", "max")
# A plain function can square an expression's size at every step. Text longer than this gets a name.
_LONGEST_TEXT = 2000


class Level(IntEnum):
    """What a value depends on."""

    LAUNCH = 0  # constants, symbols and scalar parameters
    FIXED = 1  # also block indices, loop variables and bindings
    MEMORY = 2  # also something that a later statement may change


def _binary(function: str, *, reflected: bool = False) -> Callable[[Expr, Scalar], Expr]:
    def binary(a: Expr, b: Scalar | Vector) -> Any:
        if isinstance(b, Vector):
            return NotImplemented
        return apply(function, b, a) if reflected else apply(function, a, b)

    return binary


class Expr(Traced):
    """A run-time scalar. Python's operators on it build larger expressions."""

    precedence = _TIGHT
    constant: int | float | None = None
    terms: Terms | None = None
    promoted: Expr | None = None  # for arithmetic on narrow integers, the int32 that C computes
    is_atom = False  # no shorter for being given a name
    same_sides: bool | None = None  # for == and !=, the answer that comparing the two texts gives
    __array_ufunc__ = None  # NumPy's scalars leave the operation to this class

    def __init__(self, text: str, kind: DType, level: Level) -> None:
        self._text = text
        self.kind = kind
        self.level = level

    @property
    def text(self) -> str:
        return self._text

    @property
    def dtype(self) -> TypeName:
        return type_name(self.kind.name)

    @property
    def value(self) -> int | float:
        """The number, for a constant."""
        if self.constant is None:
            raise JumarTypeError(
                f"Python needs a number here, but `{self}` is known only when the kernel runs",
                "index a buffer rather than a list, convert with T.cast, and use T.* rather than math.*",
            )
        return self.constant

    def astype(self, dtype: object) -> Expr:
        return cast_to(self, as_dtype(dtype))

    def __repr__(self) -> str:
        return re.sub(r"%([\w]+)[.0-9]*", r"\1", SYMBOL_MARK.sub(r"\1", self.text))

    def __bool__(self) -> bool:
        if self.constant is not None:
            return bool(self.constant)
        if self.same_sides is not None and active.builder is None:
            return self.same_sides
        raise JumarTypeError(
            f"Python cannot branch on `{self}`, which is known only when the kernel runs",
            "decorate this function with @T.macro, or use T.if_then_else, T.And and T.Or",
        )

    def __index__(self) -> int:
        return operator.index(self.value)  # type: ignore[arg-type]

    def __int__(self) -> int:
        return int(self.value)

    def __float__(self) -> float:
        return float(self.value)

    def __iter__(self) -> Iterator[Expr]:
        raise JumarTypeError(
            f"`{self}` is one value, so it cannot be unpacked or looped over",
            "for `as (cid, vid)`, write T.Kernel(n, is_npu=True) with no `threads`; or give it one name"
            if self.text == "block_id"
            else "give it one name; to count up to it, use T.serial",
        )

    __hash__ = object.__hash__
    __add__, __radd__ = _binary("add"), _binary("add", reflected=True)
    __sub__, __rsub__ = _binary("sub"), _binary("sub", reflected=True)
    __mul__, __rmul__ = _binary("mul"), _binary("mul", reflected=True)
    __floordiv__, __rfloordiv__ = _binary("floordiv"), _binary("floordiv", reflected=True)
    __mod__, __rmod__ = _binary("floormod"), _binary("floormod", reflected=True)
    __pow__, __rpow__ = _binary("pow"), _binary("pow", reflected=True)
    __and__, __rand__ = _binary("and"), _binary("and", reflected=True)
    __or__, __ror__ = _binary("or"), _binary("or", reflected=True)
    __xor__, __rxor__ = _binary("xor"), _binary("xor", reflected=True)
    __lshift__, __rlshift__ = _binary("shl"), _binary("shl", reflected=True)
    __rshift__, __rrshift__ = _binary("shr"), _binary("shr", reflected=True)
    __lt__, __le__, __gt__, __ge__ = _binary("lt"), _binary("le"), _binary("gt"), _binary("ge")

    def __eq__(self, other: object) -> Expr:  # type: ignore[override]
        return _equality("eq", self, other)

    def __ne__(self, other: object) -> Expr:  # type: ignore[override]
        return _equality("ne", self, other)

    def equal(self, other: Scalar, span: object = None) -> Expr:
        """TVM's name for `==`."""
        return self == other

    def __truediv__(self, other: Scalar) -> Expr:
        return NotImplemented if isinstance(other, Vector) else _divide(self, as_expr(other))

    def __rtruediv__(self, other: Scalar) -> Expr:
        return _divide(as_expr(other), self)

    def __neg__(self) -> Expr:
        return apply("neg", self) if self.constant is None else constant(-self.constant, self.kind)

    def __pos__(self) -> Expr:
        return self

    def __abs__(self) -> Expr:
        return apply("abs", self)

    def __invert__(self) -> Expr:
        return apply("not", self)


class Variable(Named, Expr):
    """A binding, a loop variable or a scalar parameter."""

    is_atom = True
    source: Expr | None = None  # what a binding was made from

    def __init__(self, kind: DType, level: Level = Level.FIXED) -> None:
        super().__init__("", kind, level)


class Cell(Variable):
    """A scalar that can be assigned. Reading it gives the value that it has when the statement runs."""

    is_atom = False

    def __init__(self, kind: DType, initial: object) -> None:
        super().__init__(kind, Level.MEMORY)
        current().emit("cell ", self, f": {kind.text} = {convert(initial, kind).text}", has_effect=False)

    def assign(self, value: object) -> None:
        current().emit(f"{self.text} = {convert(value, self.kind).text}")

    # Upstream holds a cell in a buffer of one element, and scripts sometimes index it.
    def __getitem__(self, index: int) -> Cell:
        if known(index) != 0:
            raise JumarValueError("a variable from T.alloc_var has one element", "leave the index out")
        return self

    def __setitem__(self, index: int, value: Scalar) -> None:
        self[index].assign(value)


_symbol_numbers = itertools.count()


def new_symbol(name: str, kind: DType) -> Expr:
    word = re.sub(r"\W", "_", name) or "n"
    return atom(f"\0{word} {kind.text} {next(_symbol_numbers)}\0", kind, Level.LAUNCH)


def atom(text: str, kind: DType = I32, level: Level = Level.FIXED) -> Expr:
    result = Expr(text, kind, level)
    result.is_atom = True
    return result


def constant(value: int | float, kind: DType) -> Expr:
    if kind.is_float:
        value = float(value)
        text = repr(value)
        is_plain = kind is F32 and text[-1].isdigit()
    else:
        value = kind.wrap(bool(value) if kind is BOOL else int(value))
        text = str(bool(value)).lower() if kind is BOOL else str(value)
        is_plain = kind is I32 or kind is BOOL
    result = atom(text if is_plain else f"{text}:{kind.text}", kind, Level.LAUNCH)
    result.constant = value
    return result


def is_scalar(value: object) -> bool:
    return isinstance(value, (Expr, int, float, numbers.Real))


def as_expr(value: object) -> Expr:
    """An untyped integer is int32 where it fits, and an untyped real is float32."""
    if isinstance(value, Expr):
        return value
    if isinstance(value, bool):
        return constant(value, BOOL)
    if isinstance(value, (int, numbers.Integral)):
        for kind in (I32, I64, U64):
            if kind.wrap(int(value)) == value:
                return constant(int(value), kind)
        raise JumarValueError(f"{value} does not fit in 64 bits", "write it as a float")
    if isinstance(value, numbers.Real):
        return constant(float(value), F32)
    if isinstance(element := getattr(value, "only_element", None), Expr):
        return element
    fix = getattr(value, "instead_of_scalar", "pass a number, an expression or one element of a buffer")
    raise JumarTypeError(f"a scalar is needed here, but this is {describe(value)}", fix)


def as_index(value: object, role: str = "an index") -> Index:
    """An integer: a Python int when it is known, else an expression."""
    if type(value) is int:
        return value
    expr = as_expr(value)
    if expr.kind.is_float:
        raise JumarTypeError(
            f"{role} must be an integer, but `{expr}` is {expr.dtype}",
            'divide with // rather than /, or convert with T.cast(x, "int32")',
        )
    if expr.constant is not None:
        return int(expr.constant)
    return expr if expr.promoted is None else expr.promoted


def as_constant(value: object, role: str) -> int:
    index = as_index(value, role)
    if isinstance(index, Expr):
        raise JumarValueError(
            f"{role} must be known when the kernel is compiled, but `{index}` is not", "use a Python int"
        )
    return index


def known(value: object) -> int | None:
    """The value of an integer, if it is a constant."""
    if isinstance(value, Expr):
        value = value.constant
    return int(value) if isinstance(value, (int, numbers.Integral)) else None


def let(value: Expr) -> Expr:
    """The value as it is now, under a name."""
    return value if value.is_atom else bound(value)


def bound(value: Expr) -> Variable:
    variable = Variable(value.kind)
    variable.source = value
    if value.level is not Level.MEMORY and not value.kind.is_float:
        variable.terms = _terms(value)
    current().emit("let ", variable, f": {value.kind.text} = {value.text}", has_effect=False)
    return variable


def _scale_refusal() -> JumarTypeError:
    return JumarTypeError(
        "the chip can neither convert float8_e8m0fnu nor compute with it",
        "T.reinterpret it as uint8, which is the exponent plus 127",
    )


def convert(value: object, kind: DType) -> Expr:
    """A conversion as in C. An untyped real goes straight to `kind`, without rounding to float32 first."""
    expr = as_expr(value)
    if expr.kind is FP4 and expr.constant is not None:
        return constant(expr.constant, kind)
    if FP4 in (expr.kind, kind):
        raise JumarTypeError(
            "a single float4 cannot be read, written or computed with",
            "copy whole bytes, multiply with T.gemm, or convert with T.simd.vcvt",
        )
    if expr.kind is kind:
        return expr
    if expr.promoted is not None:
        return convert(expr.promoted, kind)
    if E8M0 in (expr.kind, kind):
        raise _scale_refusal()
    if expr.constant is not None:
        is_exact = not expr.kind.is_float or not isinstance(value, Expr)
        if is_exact and (kind.is_float or abs(expr.constant) < 2**64):
            return constant(expr.constant, kind)
    if kind.name.startswith("float8") and active.builder is not None and active.builder.is_in_task("simt"):
        expr = apply(
            "clamp", convert(expr, F32), -kind.largest, kind.largest
        )  # a thread's conversion saturates
    result = Expr(f"{kind.text}({expr.text})", kind, expr.level)
    if kind is I64 and expr.kind is I32:
        result.terms = _terms(expr)
    return result


def cast_to(value: object, kind: DType) -> Expr:
    """A conversion that the script wrote, which wraps even where the dtype is the same."""
    result = convert(value, kind)
    return result if result.promoted is None else wrapped(result)


def truth(value: object) -> Expr:
    expr = as_expr(value)
    return expr if expr.kind is BOOL else apply("ne", expr, 0)


def promote(values: tuple[object, ...]) -> DType:
    exprs = [as_expr(value) for value in values]
    kind = BOOL
    for value, expr in zip(values, exprs, strict=True):
        # A mask such as 0xFFFFFFFF must not widen an unsigned operand to int64.
        is_mask = type(value) is int and 2**31 <= value < 2**32 and any(e.dtype == "uint32" for e in exprs)
        kind = kind if is_mask else common_dtype(kind, expr.kind)
    return kind


def apply(function: str, *values: object) -> Expr:
    """One of the IR's functions, on arguments brought to one dtype."""
    kind = promote(values)
    if active.builder is None or active.builder.dialect.is_interpreted:
        return _apply_in(kind, function, values)
    if function in _BITWISE and kind is I32:
        kind = _masked_dtype(values)
    if kind.is_float or kind.bits >= 32 or kind is BOOL:
        return _apply_in(kind, function, values)
    return _apply_narrow(kind, function, values)


def _masked_dtype(values: tuple[object, ...]) -> DType:
    """A Python int takes the other operand's dtype if it fits, so that `bits & 0x7FFF` is still uint16."""
    kind = promote(tuple(value for value in values if not isinstance(value, int)))
    fits = all(kind.wrap(value) == value for value in values if isinstance(value, int))
    return kind if fits and kind is not BOOL else I32


def _apply_narrow(kind: DType, function: str, values: tuple[object, ...]) -> Expr:
    """Upstream writes C, in which 8- and 16-bit arithmetic wraps only when it is stored or named."""
    is_promoted = any(as_expr(value).promoted is not None for value in values)
    if not is_promoted and function not in (*_OVERFLOWING, "shl", "shr"):
        return _apply_in(kind, function, values)
    wide = _apply_in(I32, function, values)
    if function in TESTS:
        return wide
    # Where the low bits are the same, a result that is only stored needs no conversions.
    narrow = _apply_in(kind, function, values) if function in _OVERFLOWING else convert(wide, kind)
    result = wrapped(narrow)
    result.promoted = wide
    return result


def wrapped(value: Expr) -> Expr:
    """The value in its own dtype, with no memory of what C would have computed."""
    if value.constant is not None:
        return constant(value.constant, value.kind)
    result = Expr(value.text, value.kind, value.level)
    result.precedence = value.precedence
    return result


def _apply_in(kind: DType, function: str, values: tuple[object, ...]) -> Expr:
    if kind is E8M0:
        raise _scale_refusal()
    if kind is BOOL and function not in _ON_BOOLS:
        kind = I32
    if kind.is_float and function in _BITWISE:
        raise JumarTypeError(
            f"a bitwise operation needs integers, but this is {kind.name}",
            "take the bits with T.reinterpret, or convert with T.cast",
        )
    args = [convert(value, kind) for value in values]
    simpler = _fold_outside(function, values, kind) if kind.is_float else _fold(function, args, kind)
    if simpler is not None:
        return simpler

    if function in _INFIX:
        sign, precedence = _INFIX[function]
        text = f"{_enclose(args[0], precedence)} {sign} {_enclose(args[1], precedence + 1)}"
    else:
        text, precedence = f"{function}({', '.join([arg.text for arg in args])})", _TIGHT
    result = compose(text, BOOL if function in TESTS else kind, args)
    if not result.is_atom:
        result.precedence = precedence
        if (kind is I32 or kind is I64) and len(args) == 2:
            result.terms = combine(function, _terms(args[0]), _terms(args[1]))
    return result


def compose(text: str, kind: DType, parts: list[Expr]) -> Expr:
    result = Expr(text, kind, max([part.level for part in parts]))
    return let(result) if len(text) > _LONGEST_TEXT and active.builder is not None else result


def bitcast(value: Expr, kind: DType) -> Expr:
    return compose(f"bitcast({kind.text}, {value.text})", kind, [value])


def choose(condition: object, if_true: object, if_false: object) -> Expr:
    """Evaluates only the chosen side."""
    test, kind = truth(condition), promote((if_true, if_false))
    a, b = convert(if_true, kind), convert(if_false, kind)
    if test.constant is not None:
        return a if test.constant else b
    return compose(f"select({test.text}, {a.text}, {b.text})", kind, [test, a, b])


def logic(function: str, left: object, right: object) -> Expr:
    """`and` or `or`, which reads no memory on the right once the left has decided."""
    a, b = truth(left), truth(right)
    deciding = function == "or"
    for side, other in ((a, b), (b, a)):
        if side.constant is not None:
            return side if bool(side.constant) == deciding else other
    if b.level is not Level.MEMORY:
        return apply(function, a, b)
    return choose(a, True, b) if deciding else choose(a, b, False)


def distance(start: Index, stop: Index) -> Index:
    """stop - start, as an int when their run-time terms cancel."""
    difference = stop - start
    fixed = constant_of(_terms(difference)) if isinstance(difference, Expr) else None
    return difference if fixed is None else fixed


def _enclose(expr: Expr, precedence: int) -> str:
    return expr.text if expr.precedence >= precedence else f"({expr.text})"


def _equality(function: str, left: Expr, right: object) -> Expr:
    if not is_scalar(right):
        return constant(function == "ne", BOOL)
    result = apply(function, left, right)
    result.same_sides = (left.text == as_expr(right).text) == (function == "eq")
    return result


def _divide(a: Expr, b: Expr) -> Expr:
    if not (a.kind.is_float or b.kind.is_float):
        raise JumarTypeError(
            "`/` between two integers is ambiguous in a kernel",
            'use // for an integer, or convert one side with T.cast(x, "float32")',
        )
    return apply("div", a, b)


def _fold(function: str, args: list[Expr], kind: DType) -> Expr | None:
    values = [arg.constant for arg in args]
    if None not in values:
        if function in INTEGER_FOLDS:
            return constant(INTEGER_FOLDS[function](*values), BOOL if function in TESTS else kind)
        if function == "not":
            return constant(not values[0] if kind is BOOL else ~int(args[0]), kind)
    if function == "floordiv" and args[0].level is Level.LAUNCH:
        (term, factor), *others = _terms(args[0]).items()
        if not others and factor == values[1] and SYMBOL_MARK.fullmatch(term) and f" {kind.text} " in term:
            return atom(term, kind, Level.LAUNCH)  # an argument can then give the symbol its value
    for neutral, on_right, on_left in ((0, ("add", "sub"), "add"), (1, ("mul", "floordiv"), "mul")):
        if function in on_right and values[1] == neutral and args[0].level is not Level.MEMORY:
            return args[0]
        if function == on_left and values[0] == neutral and args[1].level is not Level.MEMORY:
            return args[1]
    return None


def _fold_outside(function: str, values: tuple[object, ...], kind: DType) -> Expr | None:
    """Outside a kernel, scripts compute with constants such as `T.max_value(dtype)` and want a number."""
    numbers = [as_expr(value).constant for value in values]
    if active.builder is not None or None in numbers or function not in REAL_FOLDS:
        return None
    if function == "div" and not numbers[1]:
        return None
    return constant(REAL_FOLDS[function](*numbers), BOOL if function in TESTS else kind)


def _terms(expr: Expr) -> Terms:
    if expr.constant is not None:
        return {"": int(expr.constant)}
    return expr.terms or {expr.text: 1}
