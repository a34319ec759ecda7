// The lists: the changes by pass and rule, or else the kinds of op; and what a search finds.

const bySize = groups => [...groups].sort((a, b) => b[1].length - a[1].length);
/** The end of a place says most: a line, or a node's name. */
const shortPlace = place => place.match(/ \((?!from )(.*)\)$/)?.[1] ?? place.split(" (")[0].split("/").pop();

class ChangeList {
  constructor(element, app) {
    this.app = app;
    this.groups = new Map();
    /** In the order of the list. */
    this.changes = [];
    replace(element, app.data.passes.map(pass => [
      html("h2", {}, pass.name, " ", html("small", {}, count(pass.changes.length, "change"))),
      bySize(Map.groupBy(pass.changes, change => change.rule)).map(([rule, own]) => this.group(rule, own)),
    ]));
  }

  group(rule, changes) {
    const list = html("div"), summary = html("summary", {}, rule, " ", html("small", {}, `× ${changes.length}`));
    const element = html("details", {}, summary, list);
    const link = change => change.row = row(change.op, shortPlace(change.place), () => this.app.chooseChange(change));
    const open = () => list.firstChild || replace(list, rows(changes, link));
    summary.onclick = open;
    for (const change of changes) {
      this.groups.set(change, {element, list, open});
      this.changes.push(change);
    }
    return element;
  }

  /** Opens its group, and scrolls to it. */
  mark(change) {
    this.current?.removeAttribute("aria-current");
    if (!change) return;
    const {element, list, open} = this.groups.get(change);
    open();
    element.open = true;
    while (!change.row) list.lastChild.click();
    (this.current = change.row).setAttribute("aria-current", "true");
    change.row.scrollIntoView({block: "nearest"});
  }
}

function kindList(app, side) {
  const kinds = bySize(Map.groupBy([...side.nodes.values()].filter(isOp), node => node.name));
  return [html("h2", {}, "Ops"), rows(kinds, ([name, nodes]) => row(name, `× ${nodes.length}`, () => app.search(name)))];
}

function foundList(app, found) {
  const link = ({side, node}, index) => {
    const note = [app.after && side.name, node.label, node.results.join(", ")].filter(Boolean).join(" · ");
    return row(shortName(node), note, () => app.chooseFound(index));
  };
  return [html("h2", {}, `${count(found.length, "found", "")}`), rows(found, link)];
}
