"""One HTML page that shows a module, and what a pipeline does to it. The files in `web/` draw it."""

import html
import json
from collections.abc import Generator, Sequence
from contextlib import contextmanager
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from ...dialects.core.errors import PassError
from ...dialects.core.progress import long_work
from ...dialects.core.types import Array
from ...dialects.core.xdsl_private import clone
from ...passes.engine.pipeline import run_passes, spelling
from ..judge.observer import Observer
from ..judge.verdict import Judge
from .changes import Change, Ledger, Watch
from .graphs import graphs_of
from .values import Case, Run, compare

_WEB = Path(__file__).with_name("web")
_SCRIPTS = ("dom", "model", "ordering", "placement", "layout", "drawing", "pane", "details", "sidebar", "app")


class _History(Observer):
    def __init__(self, ledger: Ledger) -> None:
        super().__init__()
        self.steps: list[dict[str, str | list[Change]]] = []
        self._ledger, self._watches = ledger, list[Watch]()

    @contextmanager
    def running(self, each: ModulePass, module: ModuleOp) -> Generator[None]:
        if self._watches:  # a pass may run passes of its own
            yield
            return
        self._watches.append(Watch(module, self._ledger))
        with super().running(each, module):
            yield
        self.steps.append({"name": spelling(each), "changes": self._watches.pop().finish(module)})

    def rewrote(self, rule: str, op: Operation, created: list[Operation], erased: list[Operation]) -> None:
        super().rewrote(rule, op, created, erased)
        for watch in self._watches:
            watch.rewrote(rule, op, created, erased)


class _Comparison:
    """Takes the module as it is before, and later as it is after."""

    def __init__(self, module: ModuleOp, title: str, case: Case | None) -> None:
        self.ledger, self._case = Ledger(), case
        self.data: dict[str, object] = {
            "title": title,
            "before": graphs_of(module, self.ledger.ids),
            "passes": [],
        }
        self._run = case and Run(module, self.ledger.ids, case)

    def html(self, after: ModuleOp | None) -> str:
        ledger, case = self.ledger, self._case
        self.data |= {"after": after and graphs_of(after, ledger.ids), "summaries": ledger.summaries}
        if case and self._run:
            run = Run(after, ledger.ids, case) if after else Run(ModuleOp([]), ledger.ids, Case("", None))
            old, new, first = compare(self._run, run, ledger, case.contract)
            problems = {"before": self._run.problem, "after": run.problem}
            self.data["failure"] = {"message": case.message, "first": first, "problems": problems}
            self.data["values"] = {"before": old, "after": new}
        return _assembled(self.data)


def _assembled(data: object) -> str:
    def read(name: str) -> str:
        return (_WEB / name).read_text("utf-8")

    code = "\n".join(read(f"{name}.js") for name in _SCRIPTS)
    frame = read("page.html").replace("/*STYLE*/", read("page.css")).replace("/*CODE*/", code)
    # With no `<`, a model's names cannot end the script element that holds them.
    return frame.replace("/*DATA*/", json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"))


@long_work("drawing")
def page(module: ModuleOp, passes: Sequence[ModulePass], title: str, case: Case | None = None) -> str:
    """With a `case`, it shows the values on both sides, and a pass may crash."""
    both = _Comparison(module := clone(module), title, case)
    history = _History(both.ledger)
    both.data["passes"] = history.steps
    try:
        with history.active():
            run_passes(module, passes)
    except PassError:
        if case is None:
            raise
        return both.html(None)
    return both.html(module if passes else None)


def page_of_failure(
    judge: Judge, module: ModuleOp, inputs: Sequence[Array] | None, message: str, title: str
) -> str:
    return page(module, judge.passes, title, Case(message, inputs, judge.contract, judge.entry, judge.assets))


@long_work("drawing")
def page_of_pair(before: ModuleOp, after: ModuleOp | None, title: str, maker: str, case: Case) -> str:
    """For two modules with no pass between them that could be watched."""
    both = _Comparison(before := clone(before), title, case)
    if after is not None:
        both.data["passes"] = [{"name": maker, "changes": Watch(before, both.ledger).finish(after)}]
    return both.html(after)


def framed(text: str) -> str:
    """For a notebook, whose own page must stay out of reach."""
    size = "width: 100%; height: 640px; border: 0"
    return f'<iframe sandbox="allow-scripts" style="{size}" srcdoc="{html.escape(text)}"></iframe>'
