"""Every kernel, encoding, lowering, decomposition and rule, found by discovery."""

import importlib
import pkgutil
from dataclasses import dataclass

import passwright.passes
from passwright.dialects.core.ops import OpDef
from passwright.dialects.core.registry import REGISTRY, load
from passwright.interp import registry
from passwright.passes import Rule, RuleSet
from passwright.proptest.draw.catalog import find_op
from passwright.proptest.stablehlo import encodings
from passwright.proptest.stablehlo.encodings.table import ENCODINGS


@dataclass(frozen=True)
class Target:
    """The kernel or the encoding of an op, or what one rule does with one op."""

    op: OpDef
    module: str
    rule: Rule | None = None

    @property
    def is_encoding(self):
        return ".encodings" in self.module

    @property
    def is_for_any_op(self):
        """A lowering often has a table, with code for each op. Other rules have the same for all."""
        return self.role == "rule" or self.module.endswith(
            ("stablehlo.quantized", "decompose.functions", "decompose.reorders", "standard.folding")
        )

    @property
    def name(self):
        return (
            self.rule.name
            if self.is_for_any_op
            else f"{self.rule.name if self.rule else self.role}({self.op.name})"
        )

    @property
    def role(self):
        if self.rule is None:
            return "encoding" if self.is_encoding else "kernel"
        if ".decompose" in self.module:
            return "decomposition"
        return "lowering" if self.rule in _LOWERING_RULES else "rule"

    @property
    def family(self):
        return self.module.removeprefix("passwright.")


_LOWERING_RULES = {rule for dialect in REGISTRY if dialect.lowering for rule in load(dialect.lowering)}


def _kernels():
    for dialect in REGISTRY:
        load(dialect.runtime)
    for name, bind in registry._BINDERS.items():
        function = bind.args[0] if getattr(bind, "func", None) is registry._bind_keywords else bind
        if "." in name and (op := find_op(name)):
            yield Target(op, getattr(function, "func", function).__module__)


def _encodings():
    # A guard has no result to spoil, and of select_and_scatter the solver knows only that it is a function.
    for name in ENCODINGS.keys() - {"stablehlo.custom_call", "stablehlo.select_and_scatter"}:
        yield Target(find_op(name), encodings.__name__)


def _rules():
    for found in pkgutil.walk_packages(passwright.passes.__path__, "passwright.passes."):
        for value in vars(importlib.import_module(found.name)).values():
            for rule in value if isinstance(value, RuleSet | list | tuple) else [value]:
                for pattern in rule.patterns if isinstance(rule, Rule) else ():
                    yield Target(getattr(pattern, "definition", pattern), rule.function.__module__, rule)


def targets():
    found = {(each.family, each.name): each for each in reversed([*_kernels(), *_encodings(), *_rules()])}
    return sorted(found.values(), key=lambda target: (target.family, target.name))
