"""Pipelines, and the rules that passes are made of."""

from ..dialects.core.errors import require
from .engine.driver import RuleSet
from .engine.matching import Matched
from .engine.pipeline import run_pipeline
from .engine.recording import either, elementwise, optional
from .engine.rules import Rule, rule

__all__ = [
    "Matched",
    "Rule",
    "RuleSet",
    "either",
    "elementwise",
    "optional",
    "require",
    "rule",
    "run_pipeline",
]
