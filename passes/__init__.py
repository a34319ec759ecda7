"""Pipelines, and the rules that passes are made of."""

from ..dialects.core.errors import require
from .engine.driver import RuleSet
from .engine.pipeline import run_pipeline
from .engine.rules import Rule, rule

__all__ = ["Rule", "RuleSet", "require", "rule", "run_pipeline"]
