// The selection, and the keys and buttons that change it.

const STEP = 120, ZOOM = 1.3;

class App {
  constructor(data) {
    this.data = data;
    this.before = new Side("before", data.before, data.values?.before);
    this.after = data.after && new Side("after", data.after, data.values?.after);
    this.history = new History(data.passes, this.before, this.after);
    [this.selection, this.isNear, this.found, this.foundAt] = [null, false, [], -1];
    document.title = $("h1").textContent = data.title;
    $("#after").hidden = !this.after;
    $("#failure").hidden = !data.failure;
    if (data.failure) replace($("#failure"), failureBanner(this, data.failure));
    this.list = new ChangeList($("#list"), this);
    if (!this.after) replace($("#list"), kindList(this, this.before));
    const titles = this.after ? [[this.before, "Before"], [this.after, "After"]] : [[this.before, "Model"]];
    this.panes = titles.map(([side, title]) => new Pane($(`#${side.name}`), side, title, this));
    this.active = this.panes[0];
    for (const pane of this.panes) pane.show(pane.side.main);
    this.listen();
    if (data.failure?.first) this.chooseNode(this.before, this.before.nodes.get(data.failure.first[0]));
    else this.clear();
    for (const pane of this.panes) if (pane.fitsReadably) pane.fit();
  }

  paneOf(side) {
    return this.panes.find(pane => pane.side === side);
  }

  select(selection, details, staying = null) {
    this.selection = selection;
    this.list.mark(selection?.change);
    replace($("#details"), details);
    $("#details").scrollTop = 0;
    this.showSelection(staying);
  }

  showSelection(staying = null) {
    for (const pane of this.panes) {
      pane.select(this.selection?.places[pane.side.name] ?? {nodes: []}, this.isNear, pane === staying);
    }
  }

  clear() {
    this.select(null, helpDetails(Boolean(this.after)));
  }

  chooseNode(side, node, staying = null) {
    const places = {...this.history.places([node.id], [node.id]), [side.name]: {nodes: [node]}};
    this.active = this.paneOf(side);
    this.select({side, node, places}, nodeDetails(this, side, node), staying);
  }

  chooseChange(change) {
    const places = this.history.places(change.gone, [...change.heirs, ...change.made]);
    this.select({change, places}, changeDetails(this, change));
  }

  click(pane, node) {
    if (node) this.chooseNode(pane.side, node, pane);
  }

  /** The other pane follows, if it has the graph too. */
  open(pane, graph, caller = null) {
    for (const each of this.panes) {
      const own = each.side.graphs.get(graph.key);
      if (own) each.caller = each === pane ? caller : null;
      each.show(own);
    }
    this.active = pane;
  }

  enter(graph = null) {
    const {side, node} = this.selection ?? {};
    if (!node?.opens) return;
    const pane = this.paneOf(side);
    this.open(pane, graph ?? largest(node.opens.map(key => side.graphs.get(key))), {node, outer: pane.caller});
  }

  leave(pane) {
    const node = pane.side.nodes.get(pane.layout?.graph.owner) ?? pane.caller?.node;
    if (!node) return;
    if (pane.caller?.node === node) pane.caller = pane.caller.outer;
    this.chooseNode(pane.side, node);
  }

  /** Moves the selection to the node that `next` picks, given the selected one and its box. */
  walk(next) {
    const {side, node} = this.selection ?? {}, {layout} = this.active;
    const target = node ? next(node, layout.boxes.get(node)) : layout?.rows[0]?.find(box => box.node).node;
    if (target) this.chooseNode(side ?? this.active.side, target);
  }

  along(direction) {
    this.walk((node, box) => {
      const nodes = box?.row.map(each => each.node).filter(Boolean) ?? [];
      return nodes[nodes.indexOf(node) + direction];
    });
  }

  nextChange(direction) {
    const {changes} = this.list, at = changes.indexOf(this.selection?.change);
    if (changes.length) this.chooseChange(changes.at((at < 0 ? Math.min(direction, 0) : at + direction) % changes.length));
  }

  search(query) {
    $("#search").value = query;
    const isEmpty = !query.trim();
    const isShown = ({side, node}) => side === this.before || node.mark || !this.before.nodes.has(node.id);
    const found = isEmpty ? [] : this.panes.flatMap(({side}) => side.find(query).map(node => ({side, node})));
    [this.found, this.foundAt] = [found.filter(isShown), -1];
    [$("#found").hidden, $("#list").hidden] = [isEmpty, !isEmpty];
    replace($("#found"), foundList(this, this.found));
  }

  chooseFound(index) {
    if (!this.found.length) return;
    const {side, node} = this.found[this.foundAt = index % this.found.length];
    this.chooseNode(side, node);
  }

  toggleNear() {
    $("#near").setAttribute("aria-pressed", this.isNear = !this.isNear);
    this.showSelection();
  }

  toggleTheme() {
    const {style} = document.documentElement;
    const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    style.colorScheme = isDark ? "light" : "dark";
  }

  listen() {
    const all = action => () => this.panes.forEach(action);
    const keys = new Map(Object.entries({
      "/": () => $("#search").select(),
      "?": () => replace($("#details"), helpDetails(Boolean(this.after))),
      "+": all(pane => pane.zoom(ZOOM)), "=": all(pane => pane.zoom(ZOOM)), "-": all(pane => pane.zoom(1 / ZOOM)),
      f: all(pane => pane.fit()), h: all(pane => pane.home()),
      w: () => this.active.pan(0, -STEP), s: () => this.active.pan(0, STEP),
      a: () => this.active.pan(-STEP, 0), d: () => this.active.pan(STEP, 0),
      j: () => this.nextChange(1), k: () => this.nextChange(-1),
      n: () => this.toggleNear(), t: () => this.toggleTheme(),
      ArrowUp: () => this.walk(node => node.sources.find(source => !source.isFolded)),
      ArrowDown: () => this.walk(node => node.users[0]),
      ArrowLeft: () => this.along(-1), ArrowRight: () => this.along(1),
      Enter: () => this.enter(), Backspace: () => this.leave(this.active), Escape: () => this.clear(),
    }));
    for (const [id, key] of Object.entries({near: "n", fit: "f", theme: "t", help: "?"})) $(`#${id}`).onclick = keys.get(key);
    addEventListener("keydown", event => {
      const isOwn = event.target.matches("input, select") || (event.key === "Enter" && event.target.matches("button, summary"));
      if (isOwn || event.ctrlKey || event.metaKey || event.altKey || !keys.has(event.key)) return;
      event.preventDefault();
      keys.get(event.key)();
    });
    $("#search").oninput = event => this.search(event.target.value);
    $("#search").onkeydown = event => {
      if (event.key === "Enter") this.chooseFound(this.foundAt + 1);
      if (event.key !== "Escape") return;
      this.search("");
      event.target.blur();
    };
  }
}

const app = new App(JSON.parse($("#data").textContent));
