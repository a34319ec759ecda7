// The two sides of the page, and how an op on one leads to ops on the other.

const MOST_NEAR = 60;

/** One version of the module. */
class Side {
  constructor(name, graphs, values = []) {
    this.name = name;
    this.graphs = new Map(graphs.map(graph => [graph.key, graph]));
    this.nodes = new Map();
    for (const graph of graphs) {
      graph.nodes.forEach((node, position) => {
        this.nodes.set(node.id, Object.assign(node, {graph, position, users: [], values: [], mark: ""}));
      });
    }
    for (const node of this.nodes.values()) {
      node.sources = [...node.operands, ...node.captures ?? []].map(([id]) => this.nodes.get(id)).filter(Boolean);
      for (const source of new Set(node.sources)) source.users.push(node);
    }
    for (const node of this.nodes.values()) node.isFolded = node.kind === "constant" && node.users.length > 0;
    for (const value of values) this.nodes.get(value.port[0])?.values.push(value);
    this.functions = graphs.filter(graph => graph.owner === null);
    this.size = [...this.nodes.values()].filter(isOp).length;
  }

  get main() {
    return this.graphs.get("@main") ?? largest(this.functions);
  }

  /** The nodes that hold every word, each in its name, its type, its place or an attribute. */
  find(query) {
    const words = query.toLowerCase().split(/\s+/).filter(Boolean);
    const found = [...this.nodes.values()].filter(node => {
      node.text ??= [node.name, node.label, node.results, node.place, node.attributes].flat(2).join(" ").toLowerCase();
      return words.every(word => node.text.includes(word));
    });
    const isExact = node => [node.name, shortName(node), node.label].some(name => name?.toLowerCase() === words[0]);
    return found.sort((a, b) => isExact(b) - isExact(a));
  }
}

const largest = graphs => graphs.toSorted((a, b) => b.nodes.length - a.nodes.length)[0];
const isOp = node => node.kind !== "input" && node.kind !== "output";
const shortName = node => isOp(node) ? node.name.slice(node.name.indexOf(".") + 1) : node.name;

/** Where a node is drawn: a constant is a line in its users. */
function hostOf(node) {
  const seen = new Set();
  while (node.isFolded && !seen.has(node)) node = seen.add(node) && node.users[0];
  return node;
}

/** The nodes of one graph, and those within two steps of them. */
function neighbourhood(nodes) {
  const near = new Set(nodes);
  for (let step = 0; step < 2; step++) {
    const next = [...near].flatMap(node => [...node.sources, ...node.users]);
    for (const node of next) {
      if (!node.isFolded && node.graph === nodes[0].graph && near.size < nodes.length + MOST_NEAR) near.add(node);
    }
  }
  return near;
}

/** Every change of every pass, in order. */
class History {
  constructor(passes, before, after) {
    this.changes = passes.flatMap(pass => pass.changes.map(change => Object.assign(change, {pass: pass.name})));
    this.before = before;
    this.after = after;
    [this.ended, this.begun, this.inherited] = [new Map(), new Map(), new Map()];
    this.changes.forEach((change, number) => {
      change.number = number;
      for (const id of change.gone) push(this.ended, id, change);
      for (const id of change.made) push(this.begun, id, change);
      for (const id of change.heirs) push(this.inherited, id, change);
    });
    for (const [side, other, mark] of after ? [[before, after, "gone"], [after, before, "made"]] : []) {
      for (const node of side.nodes.values()) {
        if (isOp(node)) node.mark = !other.nodes.has(node.id) ? mark : this.ended.has(node.id) ? "edited" : "";
      }
    }
  }

  /** From some ids, backward or forward through the changes, until a side has them. */
  trace(ids, side) {
    const [reached, nodes, changes] = [new Set(ids), [], new Set()];
    for (const id of reached) {
      if (side.nodes.has(id)) nodes.push(side.nodes.get(id));
      for (const change of (side === this.before ? this.begun : this.ended).get(id) ?? []) {
        changes.add(change);
        if (side.nodes.has(id)) continue;
        for (const next of side === this.before ? change.gone : [...change.heirs, ...change.made]) reached.add(next);
      }
    }
    return {nodes, changes};
  }

  /** All that made an op, that took it apart, or that put it in another's place. */
  of(node) {
    const traces = [this.before, this.after].filter(Boolean).map(side => [...this.trace([node.id], side).changes]);
    return [...new Set([...traces.flat(), ...this.inherited.get(node.id) ?? []])].sort((a, b) => a.number - b.number);
  }

  /** What a change, or an op, is on each side: `nodes`, or else the nodes that were `beside` it. */
  places(oldIds, newIds) {
    const old = this.trace(oldIds, this.before).nodes;
    const young = this.after ? this.trace(newIds, this.after).nodes : [];
    return {
      before: old.length ? {nodes: old} : {beside: this.survivors(young, this.before)},
      after: young.length ? {nodes: young} : {beside: this.survivors(old, this.after)},
    };
  }

  /** The nearest neighbour, of nodes from the other side, that has a counterpart on this one. */
  survivors(nodes, side) {
    if (!side || !nodes.length) return [];
    const [start] = nodes, other = side === this.before ? this.after : this.before;
    const counterparts = node => this.trace([node.id], side).nodes.slice(0, 1);
    const reached = new Set(nodes);
    for (const node of reached) {
      const found = counterparts(node);
      if (found.length) return found;
      for (const next of [...node.sources, ...node.users, other.nodes.get(node.graph.owner)]) {
        if (next && (!next.isFolded || reached.size === 1)) reached.add(next);
      }
    }
    const distance = node => Math.abs(node.position - start.position);
    const alive = start.graph.nodes.filter(node => side.nodes.has(node.id));
    return alive.sort((a, b) => distance(a) - distance(b)).slice(0, 1).map(node => side.nodes.get(node.id));
  }
}
