"""The viewer as a user drives it, in the Chromium on PATH."""

import shutil

import numpy as np
import pytest

from passwright.proptest.view.page import framed
from passwright.proptest.view.values import Case
from view_support import SMALL, T, deep, floor_to_ceil, page_of

pytestmark = pytest.mark.browser
QUIET = "gpu quic background-networking component-update sync"
PANES = ("#before", "#after")


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "install Chromium"
    with sync_playwright() as playwright:
        flags = ["--no-first-run", *(f"--disable-{name}" for name in QUIET.split())]
        yield playwright.chromium.launch(executable_path=program, args=flags)


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_page(viewport={"width": 1400, "height": 800})


@pytest.fixture
def show(tab, tmp_path):
    """Opens a page. None may raise an error, or ask for anything but itself."""
    faults, path = [], tmp_path / "page.html"
    listeners = {
        "pageerror": faults.append,
        "request": lambda r: r.url == path.as_uri() or faults.append(r.url),
    }
    listeners = {event: (lambda x, f=f: f(x)) for event, f in listeners.items()}

    def open(text):
        path.write_text(text, "utf-8")
        tab.goto(path.as_uri())
        return tab

    for event, listener in listeners.items():
        tab.on(event, listener)
    yield open
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert faults == []


@pytest.fixture(scope="module")
def small():
    return page_of(SMALL, "optimize-stablehlo")


@pytest.fixture(scope="module")
def large():
    return page_of(deep(720), "cse")


def boxes(tab, pane, selector=".node"):
    """Name and rectangle of each drawn op, with the pane's middle at 0, 0 and its edges at -1 and 1."""
    return tab.evaluate(
        """([pane, selector]) => {
          const frame = document.querySelector(`${pane} .graph`).getBoundingClientRect();
          const x = at => 2 * (at - frame.left) / frame.width - 1, y = at => 2 * (at - frame.top) / frame.height - 1;
          return [...document.querySelectorAll(`${pane} ${selector}`)].map(node => {
            const {left, top, right, bottom} = node.querySelector(".box").getBoundingClientRect();
            return [node.querySelector(".name")?.textContent, x(left), y(top), x(right), y(bottom)];
          });
        }""",
        [pane, selector],
    )


def middle(box):
    return (box[1] + box[3]) / 2, (box[2] + box[4]) / 2


def chosen(tab, pane):
    return [name for name, *_ in boxes(tab, pane, ".node.chosen")]


def node(tab, pane, name):
    return tab.locator(f'{pane} .node:has(.name:text-is("{name}")) .name').first


def section(tab, title):
    """The rows under a heading of the details."""
    lines = tab.evaluate(
        '[...document.querySelector("#details").children].map(x => [x.tagName, x.textContent])'
    )
    rest = lines[lines.index(["H3", title]) + 1 :]
    return [text for _, text in rest[: next((n for n, (tag, _) in enumerate(rest) if tag == "H3"), None)]]


def test_a_small_graph_opens_whole_with_its_constants_in_their_users(show, small):
    tab = show(small)
    drawn = boxes(tab, "#before")
    assert len(drawn) == 13 and "constant" not in [name for name, *_ in drawn]
    assert max(abs(edge) for _, *edges in drawn for edge in edges) < 1
    assert "#1 = all 1.0" in node(tab, "#before", "multiply").locator("..").text_content()


def test_an_op_shows_its_operands_and_users_as_links_and_lights_its_edges(show, small):
    tab = show(small)
    assert not tab.get_attribute("#before .lit:not(.cut)", "d")
    node(tab, "#before", "multiply").click()
    assert section(tab, "Operands") == ["#0 transpose 4x4xf32", "#1 constant 4x4xf32 = all 1.0"]
    assert section(tab, "Users") == ["subtract 4x4xf32"] * 2
    assert (
        chosen(tab, "#before") == ["multiply"]
        and tab.get_attribute("#before .lit:not(.cut)", "d").count("M") >= 3
    )
    tab.click("#details button:has-text('#0 transpose')")
    assert chosen(tab, "#before") == ["transpose"]
    tab.keyboard.press("ArrowDown")
    assert chosen(tab, "#before") == ["multiply"]


def test_an_op_has_its_whole_history_on_either_side(show, small):
    tab = show(small)
    for pane, name in (("#before", "call"), ("#after", "multiply")):
        tab.keyboard.press("f")
        node(tab, pane, name).click()
        assert [line.split()[0] for line in section(tab, "History")] == ["replaced", "power_of_two"]
        assert (chosen(tab, "#before"), chosen(tab, "#after")) == (["call"], ["multiply"])


def test_every_change_is_in_view_on_both_sides_even_if_nothing_of_it_survives(show, small):
    tab = show(small)
    total = tab.evaluate("app.list.changes.length")
    assert total >= 7
    for _ in range(total):
        tab.keyboard.press("j")
        for pane in PANES:
            marked = boxes(tab, pane, ":is(.node.chosen, .node.beside)")
            is_function = "@helper" in tab.inner_text("#details") and pane == "#after"
            assert is_function or min(max(map(abs, middle(box))) for box in marked) < 0.6


def test_regions_and_functions_open_and_close(show, small):
    tab = show(small)
    for name, inside in (("call", "power"), ("reduce", "add")):
        node(tab, "#before", name).dblclick()
        assert inside in (names := [name for name, *_ in boxes(tab, "#before")]) and "atan2" not in names
        tab.keyboard.press("Backspace")
        assert chosen(tab, "#before") == [name]
        tab.keyboard.press("f")


def test_a_model_of_5000_ops(show, large):
    tab = show(large)
    assert "5,040 ops" in tab.inner_text("#before .bar")
    drawn = boxes(tab, "#before")
    assert drawn[0][0] == "x0" and 5 < len(drawn) < 200 and all(box[1] > -1 and box[3] < 1 for box in drawn)
    overlaps = """app.panes.some(pane => pane.layout.rows.some(row => row.slice(1).some(
      (box, left) => box.x - row[left].x < (box.width + row[left].width) / 2)))"""
    assert not tab.evaluate(overlaps) and tab.evaluate("app.panes[0].layout.bounds.width") < 1500

    tab.click("summary:has-text('merged')")
    tab.locator("#list button").nth(50).click()
    for pane in PANES:
        (box,) = boxes(tab, pane, ".node.chosen")
        assert box[0] == "tanh" and middle(box) == pytest.approx((0, 0), abs=0.02)

    tab.keyboard.press("n")
    assert all(3 < len(boxes(tab, pane)) < 12 and chosen(tab, pane) == ["tanh"] for pane in PANES)
    tab.keyboard.press("n")

    tab.keyboard.press("/")
    tab.keyboard.type("layer600/")
    tab.keyboard.press("Enter")
    assert tab.inner_text("#found h2") == "1 found" and "layer600/residual" in tab.inner_text("#details")
    assert all(chosen(tab, pane) == ["add"] for pane in PANES)
    tab.fill("#search", "tanh 4x4xf32")
    assert tab.inner_text("#found h2") == "792 found"

    tab.click("#fit")
    assert max(abs(edge) for _, *edges in boxes(tab, "#before", ".graph g > g") for edge in edges) < 1


def test_zooming_keeps_the_place_and_the_selection_and_dragging_pans(show, small):
    tab = show(small)
    target = node(tab, "#before", "floor").locator("..").locator(".box")
    target.click(force=True)  # its middle, where there is text
    (old,) = boxes(tab, "#before", ".node.chosen")
    tab.mouse.wheel(0, -300)
    tab.wait_for_function("() => app.panes[0].camera.scale > 1.2")
    (new,) = boxes(tab, "#before", ".node.chosen")
    assert middle(new) == pytest.approx(middle(old), abs=0.01) and new[3] - new[1] > 1.5 * (old[3] - old[1])
    start = target.bounding_box()
    tab.mouse.move(500, 300)
    tab.mouse.down()
    tab.mouse.move(460, 270)
    tab.mouse.up()
    moved = target.bounding_box()
    assert (moved["x"] - start["x"], moved["y"] - start["y"]) == pytest.approx((-40, -30), abs=1)
    assert chosen(tab, "#before") == ["floor"]


def test_one_model_alone_in_light_and_dark(show):
    tab = show(page_of(SMALL))
    assert not tab.is_visible("#after") and "stablehlo.subtract × 2" in tab.inner_text("#list")
    colour = "getComputedStyle(document.body).backgroundColor"
    assert tab.evaluate(colour) == "rgb(255, 255, 255)"
    tab.click("#theme")
    assert tab.evaluate(colour) == "rgb(21, 26, 33)"


def test_a_failure_opens_at_its_first_difference_also_inside_a_notebook(show):
    inputs = [np.full((4, 4), 2.25, np.float32), np.full((4, 4), 0.5, np.float32)]
    frame = show(framed(page_of(SMALL, floor_to_ceil, Case("It rounds up", inputs)))).frames[1]
    assert "first differ at stablehlo.floor" in frame.inner_text("#failure")
    assert (chosen(frame, "#before"), chosen(frame, "#after")) == (["floor"], ["ceil"])
    assert section(frame, "Values")[1:] == ["before: all 1.0", "after:  all 2.0"]


def test_names_stay_text(show):
    name = "</script><img src=x onerror=alert(1)>/*CODE*/"
    text = f'func.func @"{name}"(%x: {T}) {{\n"a.{name}"(%x) {{"{name}" = "{name}"}} : ({T}) -> () loc("{name}")\nreturn\n}}'
    tab = show(page_of(text, "cse"))
    tab.fill("#search", "img")
    tab.keyboard.press("Enter")
    assert tab.locator("img").count() == 0 and tab.inner_text("#details").count(name) == 4


def test_an_empty_module_and_a_cycle_open(show):
    assert show(page_of("module {}", "cse")).keyboard.press("f") is None
    tab = show(page_of('%0 = "a.b"(%1) : (i1) -> i1\n%1 = "a.c"(%0, %1) : (i1, i1) -> i1'))
    assert [name for name, *_ in boxes(tab, "#before")] == ["b", "c"]
