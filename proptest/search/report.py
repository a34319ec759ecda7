"""What a check that found nothing has tried, and what it has not."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Report:
    """True only if some program was tested."""

    seed: int
    drawn: int = 0
    tested: int = 0
    """The programs that the passes changed, and whose results were compared."""
    fired: Counter[str] = field(default_factory=Counter)
    """Rewrites by rule, in those programs. A rule that never fired has 0."""
    compared_with: Counter[str] = field(default_factory=Counter)
    """How many of their originals ran on the interpreter, on the ops' own kernels, or on each library."""
    ops: Counter[str] = field(default_factory=Counter)
    """How many of them had each op that was asked for."""
    unjudged: dict[str, str] = field(default_factory=dict)
    """The rules that fired only where nothing could judge them, each with the reason."""
    skipped: str = ""
    """Why the check did not run at all."""
    solver: str = ""
    """A line on its part in the check."""
    dynamic: int = 0
    """How many of the tested programs had an input with a dynamic axis."""

    @property
    def never_fired(self) -> list[str]:
        return sorted(rule for rule, count in self.fired.items() if not count and rule not in self.unjudged)

    def add(self, other: "Report") -> None:
        """Count another search of the same passes too."""
        self.drawn += other.drawn
        self.tested += other.tested
        self.dynamic += other.dynamic
        self.fired.update(other.fired)
        self.compared_with.update(other.compared_with)
        self.ops.update(other.ops)
        unjudged = other.unjudged | self.unjudged
        self.unjudged = {rule: why for rule, why in unjudged.items() if not self.fired[rule]}

    def __bool__(self) -> bool:
        return self.tested > 0

    def __str__(self) -> str:
        if self.skipped:
            return f"nothing was checked: {self.skipped}"
        references = ", ".join(f"{name} ({count})" for name, count in self.compared_with.most_common())
        gaps = {
            "never fired": self.never_fired,
            "in no tested program": [op for op, count in self.ops.items() if not count],
        }
        return "\n".join(
            [
                f"no counterexample in {self.tested} changed programs of {self.drawn} drawn",
                f"compared with: {references}",
                *[f"solver: {self.solver}"] * bool(self.solver),
                *(f"{count:8} {rule}" for rule, count in (+self.fired).most_common()),
                *(f"{label}: {', '.join(names)}" for label, names in gaps.items() if names),
                *(f"not judged: {reason}" for reason in dict.fromkeys(self.unjudged.values())),
            ]
        )
