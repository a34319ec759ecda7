"""The meaning of each term, as z3's bit-vectors and floats. Nothing else imports z3."""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

from ...dialects.core.types import DType, kind_of, limits_of
from .queries import Answer, Node, Outcome
from .terms import UNINTERPRETED

z3: Any = import_module("z3")  # it has no type hints
_MOST_MEGABYTES = 2000
_TO_BITS = ("simplify", "fpa2bv", "simplify", "bit-blast")
"""On floats this way is many times quicker than z3's own choice."""


def _rounded(function: Any) -> Callable[..., Any]:
    def apply(*operands: Any) -> Any:
        return function(z3.RNE(operands[0].ctx), *operands, ctx=operands[0].ctx)

    return apply


def _plain(function: Any) -> Callable[..., Any]:
    def apply(*operands: Any) -> Any:
        return function(*operands, ctx=operands[0].ctx)

    return apply


def _whole(mode: Any) -> Callable[..., Any]:
    def apply(x: Any) -> Any:
        return z3.fpRoundToIntegral(mode(x.ctx), x, x.ctx)

    return apply


def _extreme(highest: bool) -> Callable[..., Any]:
    """IEEE's maximum or minimum: a NaN wins, and -0.0 is less than 0.0."""

    def apply(a: Any, b: Any) -> Any:
        low, high = (b, a) if highest else (a, b)
        tie = z3.And(z3.fpEQ(a, b, a.ctx), z3.fpIsNegative(low, a.ctx))
        return z3.If(z3.Or(z3.fpIsNaN(a, a.ctx), z3.fpLT(low, high, a.ctx), tie), a, b)

    return apply


# For each op, its meaning for each kind of last operand.
_MEANINGS: dict[str, dict[str, Callable[[Any], Any] | Callable[[Any, Any], Any]]] = {
    "add": {"iu": lambda a, b: a + b, "f": _rounded(z3.fpAdd)},
    "sub": {"iu": lambda a, b: a - b, "f": _rounded(z3.fpSub)},
    "mul": {"iu": lambda a, b: a * b, "f": _rounded(z3.fpMul)},
    "div": {"i": lambda a, b: a / b, "u": z3.UDiv, "f": _rounded(z3.fpDiv)},
    "rem": {"i": z3.SRem, "u": z3.URem},
    "fma": {"f": _rounded(z3.fpFMA)},
    "sqrt": {"f": _rounded(z3.fpSqrt)},
    "neg": {"iu": lambda x: -x, "f": _plain(z3.fpNeg)},
    "abs": {"i": lambda x: z3.If(x < 0, -x, x), "f": _plain(z3.fpAbs)},
    "max": {
        "i": lambda a, b: z3.If(a < b, b, a),
        "u": lambda a, b: z3.If(z3.ULT(a, b), b, a),
        "f": _extreme(True),
    },
    "min": {
        "i": lambda a, b: z3.If(a < b, a, b),
        "u": lambda a, b: z3.If(z3.ULT(a, b), a, b),
        "f": _extreme(False),
    },
    "floor": {"f": _whole(z3.RTN)},
    "ceil": {"f": _whole(z3.RTP)},
    "round_even": {"f": _whole(z3.RNE)},
    "round_away": {"f": _whole(z3.RNA)},
    "and": {"b": z3.And, "iu": lambda a, b: a & b},
    "or": {"b": z3.Or, "iu": lambda a, b: a | b},
    "xor": {"b": _plain(z3.Xor), "iu": lambda a, b: a ^ b},
    "not": {"b": z3.Not, "iu": lambda x: ~x},
    "shl": {"iu": lambda a, b: a << b},
    "lshr": {"iu": z3.LShR},
    "ashr": {"iu": lambda a, b: a >> b},
    "eq": {"biu": lambda a, b: a == b, "f": _plain(z3.fpEQ)},
    "lt": {
        "b": lambda a, b: z3.And(z3.Not(a), b),
        "i": lambda a, b: a < b,
        "u": z3.ULT,
        "f": _plain(z3.fpLT),
    },
    "le": {"b": z3.Implies, "i": lambda a, b: a <= b, "u": z3.ULE, "f": _plain(z3.fpLEQ)},
    "same": {"biuf": lambda a, b: a == b},  # zeros differ, and NaNs do not
    "select": {"biuf": z3.If},
}


class Translation:
    def __init__(self, nodes: Sequence[Node], context: Any) -> None:
        self.context, self.nodes = context, nodes
        self.variables: dict[int, Any] = {}
        """A float is made from bits, so that a NaN has some."""
        self.values: list[Any] = []
        self._patterns: dict[int, Any] = {}
        for node in nodes:
            self.values.append(self._value(node, [self.values[arg] for arg in node.args]))

    def _bits(self, dtype: DType) -> Any:
        return z3.BitVecSort(8 * dtype.itemsize, self.context)

    def _sort(self, dtype: DType) -> Any:
        if kind_of(dtype) != "f":
            return z3.BoolSort(self.context) if kind_of(dtype) == "b" else self._bits(dtype)
        info = limits_of(dtype)
        return z3.FPSort(info.nexp, info.nmant + 1, self.context)

    def _from_bits(self, bits: Any, dtype: DType) -> Any:
        if kind_of(dtype) == "f":
            return z3.fpBVToFP(bits, self._sort(dtype), self.context)
        return z3.Extract(0, 0, bits) == 1 if kind_of(dtype) == "b" else bits

    def _to_bits(self, at: int) -> Any:
        if at not in self._patterns:
            self._patterns[at] = self._pattern(at)
        return self._patterns[at]

    def _pattern(self, at: int) -> Any:
        x, (op, dtype, args, detail) = self.values[at], self.nodes[at]
        if at in self.variables or kind_of(dtype) != "f":
            return self.variables.get(at, x)
        if op == "constant":
            return z3.BitVecVal(detail, self._bits(dtype))
        if op == "select":
            return z3.If(self.values[args[0]], *map(self._to_bits, args[1:]))
        free, infinity = z3.BitVec(f"nan{at}", self._bits(dtype)), z3.fpPlusInfinity(x.sort())
        is_nan = z3.fpIsNaN(self._from_bits(free, dtype), self.context)
        nan = z3.If(is_nan, free, z3.fpToIEEEBV(infinity, self.context) | 1)
        return z3.If(z3.fpIsNaN(x, self.context), nan, z3.fpToIEEEBV(x, self.context))

    def _converted(self, x: Any, source: DType, target: DType) -> Any:
        old, new, sort, context = kind_of(source), kind_of(target), self._sort(target), self.context
        if new == "f":
            function = {"f": z3.fpFPToFP, "i": z3.fpSignedToFP, "u": z3.fpUnsignedToFP}[old]
            return function(z3.RNE(context), x, sort, context)
        if old == "f":
            return (z3.fpToSBV if new == "i" else z3.fpToUBV)(z3.RTZ(context), x, sort, context)
        if (more := sort.size() - x.size()) <= 0:
            return z3.Extract(sort.size() - 1, 0, x)
        return (z3.SignExt if old == "i" else z3.ZeroExt)(more, x)

    def _value(self, node: Node, args: list[Any]) -> Any:
        if node.op == "variable":
            bits = self.variables[len(self.values)] = z3.BitVec(
                f"x{len(self.values)}", self._bits(node.dtype)
            )
            return self._from_bits(bits, node.dtype)
        if node.op == "constant":
            return self._from_bits(z3.BitVecVal(node.detail, self._bits(node.dtype)), node.dtype)
        if node.op == "bitcast":
            return self._from_bits(self._to_bits(node.args[0]), node.dtype)
        if node.op in UNINTERPRETED:
            sorts = [*(x.sort() for x in args), self._sort(node.dtype)]
            types = [str(self.nodes[arg].dtype) for arg in node.args]  # a sort does not tell the sign
            return z3.Function(f"{node.op} {node.detail} {types} {node.dtype}", *sorts)(*args)
        dtype = self.nodes[node.args[-1]].dtype
        if node.op == "convert":
            return self._converted(args[0], dtype, node.dtype)
        return next(function for kinds, function in _MEANINGS[node.op].items() if kind_of(dtype) in kinds)(
            *args
        )


def _work(solver: Any) -> int:
    counts = solver.statistics()
    return counts.get_key_value("rlimit count") if "rlimit count" in counts.keys() else 0  # noqa: SIM118


class Solver:
    """It has a context of its own, so that its answers depend only on what it was asked."""

    def __init__(self) -> None:
        self._context, self._work = z3.Context(), 0
        on_bits, on_functions = (z3.Tactic(name, self._context) for name in ("sat", "smt"))
        last = z3.Cond(z3.Probe("is-propositional", self._context), on_bits, on_functions, self._context)
        self._tactic = z3.Then(*_TO_BITS, last, ctx=self._context)

    def solve(self, nodes: Sequence[Node], most_work: int, seconds: float | None) -> Answer:
        """Whether the last node can be true."""
        translation = Translation(nodes, self._context)
        solver = self._tactic.solver()
        solver.set(rlimit=min(most_work, 2**31 - 1), max_memory=_MOST_MEGABYTES)
        if seconds is not None:
            solver.set(timeout=int(min(max(1000 * seconds, 1), 2**31 - 1)))
        solver.add(translation.values[-1])
        try:
            found = solver.check()
        except z3.Z3Exception:  # out of memory
            found = z3.unknown
        work, self._work = max(_work(solver) - self._work, 0), _work(solver)
        if found != z3.sat:
            if "interrupted" in solver.reason_unknown():  # z3 took the signal
                raise KeyboardInterrupt
            return Answer(Outcome.NEVER if found == z3.unsat else Outcome.UNDECIDED, {}, work)
        model = solver.model()
        bits = {at: model.eval(x, model_completion=True).as_long() for at, x in translation.variables.items()}
        return Answer(Outcome.POSSIBLE, bits, work)
