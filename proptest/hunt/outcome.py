"""What a hunt has found, and what it has tried."""

import textwrap
from collections.abc import Iterable

from .findings import Finding
from .rounds import Tally

_LONGEST_LINE = 240


class Findings(list[Finding]):
    """The new ones. Printing it gives the summary."""

    def __init__(self, title: str, seed: int) -> None:
        super().__init__()
        self.title, self.seed, self.seconds, self.tally = title, seed, 0.0, Tally()
        self.known: list[Finding] = []
        """Those of earlier hunts in the same folder that still show."""
        self.fixed: list[Finding] = []
        self.unjudged: list[Finding] = []
        """Those whose models can no longer be judged."""
        self.is_interrupted = False

    def __str__(self) -> str:
        tally, groups = self.tally, {"new": self, "known": self.known, "fixed": self.fixed}
        lines = [
            self.title,
            f"{tally.programs} programs in {self.seconds:.0f} s, with seed {self.seed}"
            + ", until interrupted" * self.is_interrupted,
            f"{tally.compared:8} judged",
            *(f"{count:8} {excuse}" for excuse, count in tally.excuses.most_common()),
            *_wrapped("ops that it rewrote", tally.rewritten.keys() & tally.ops.keys()),
            *_wrapped("other ops in the programs judged", tally.ops.keys() - tally.rewritten.keys()),
            "findings: " + ", ".join(f"{len(group)} {name}" for name, group in groups.items()),
        ]
        for name, group in (groups | {"not judged": self.unjudged}).items():
            for each in group:
                lines.append(textwrap.shorten(f"{name}: {each!r}", _LONGEST_LINE, placeholder=" ..."))
                lines += [f"    {each.folder.name}/"] if each.folder else []
        return "\n".join(lines)


def _wrapped(title: str, ops: Iterable[str]) -> list[str]:
    names = sorted(name.rpartition(".")[2] for name in ops)
    return textwrap.wrap(f"{title} ({len(names)}): {' '.join(names)}", 110, subsequent_indent="    ") * bool(
        names
    )
