// Lays nodes out in rows, from inputs at the top to results at the bottom.

const ROW_GAP = 24, NAME_LETTER = 7.3, LETTER = 6.05, PADDING = 9, HEAD = 19, LINE = 13;
const MOST_LETTERS = 34, MOST_LINES = 7, WIDEST_CROWD = 5;
/** A value that waits longer for its next user gets no lane. A training step has thousands of those. */
const LONGEST_WAIT = 90;

const clip = text => text.length > MOST_LETTERS ? `${text.slice(0, MOST_LETTERS - 1)}…` : text;

/** What a box says under its name: its constant operands, what it holds, and its results. */
function linesOf(node, side) {
  const lines = node.operands.flatMap(([id], index) => {
    const source = side.nodes.get(id);
    if (!source?.isFolded || source.value === "absent") return [];
    return [{text: `#${index} ${source.extent ? `⟨${source.results[0]}⟩` : `= ${source.value}`}`, node: source}];
  });
  if (node.value) lines.push({text: node.value});
  if (node.opens) lines.push({text: `▸ ${node.inside}`});
  lines.push(...node.results.slice(0, MOST_LINES).map(type => ({text: type})));
  for (const value of node.value ? [] : node.values.slice(0, 2)) {
    lines.push({text: value.text.split("\n")[0], mark: value.differs && "differs"});
  }
  return lines.length > MOST_LINES ? [...lines.slice(0, MOST_LINES - 2), {text: "…"}, lines.at(-1)] : lines;
}

function boxOf(node, side) {
  const name = clip(shortName(node)), lines = linesOf(node, side).map(line => ({...line, text: clip(line.text)}));
  const width = Math.max(name.length * NAME_LETTER, most(lines, line => line.text.length * LETTER)) + 2 * PADDING;
  const height = HEAD + lines.length * LINE + 4;
  return {node, name, lines, width, height, y: 0, rank: 0, above: [], below: [], entering: [], leaving: []};
}

class Layout {
  /** Of a graph, or of the `wanted` nodes in it. What a region takes from outside is drawn too. */
  constructor(side, graph, wanted = null) {
    const own = graph.nodes.filter(node => wanted ? wanted.has(node) : !node.isFolded);
    const outer = own.flatMap(node => node.sources).filter(node => node.graph !== graph && !node.isFolded);
    this.graph = graph;
    this.boxes = new Map([...new Set(outer), ...own].map(node => [node, boxOf(node, side)]));
    this.connect(own);
    this.rank();
    this.rows = orderRows([...this.boxes.values(), ...this.makeLanes()]);
    placeRows(this.rows);
    this.measure();
  }

  connect(nodes) {
    for (const node of nodes) {
      const to = this.boxes.get(node);
      for (const source of new Set(node.sources)) {
        const from = this.boxes.get(source);
        if (!from) continue;
        const edge = {from, to, isBack: source.graph === node.graph && source.position >= node.position};
        from.leaving.push(edge);
        to.entering.push(edge);
      }
    }
  }

  /** Each node goes as late as it can, which is next to its first user. A result goes right under its op. */
  rank() {
    const boxes = [...this.boxes.values()], isOutput = box => box.node.kind === "output";
    const earliest = box => Math.max(0, most(box.entering.filter(edge => !edge.isBack), edge => edge.from.rank + 1));
    for (const box of boxes) box.rank = earliest(box);
    for (const box of boxes.toReversed()) {
      const users = box.leaving.filter(edge => !edge.isBack && !isOutput(edge.to));
      if (users.length) box.rank = least(users, edge => edge.to.rank - 1);
    }
    for (const box of boxes.filter(isOutput)) box.rank = earliest(box);
    this.stagger(boxes);
    const first = least(boxes, box => box.rank);
    for (const box of boxes) box.rank -= first;
  }

  /** A crowd of inputs or results around one op takes several rows, and so do nodes with no edge, at the end. */
  stagger(boxes) {
    const spread = (crowd, direction) =>
      crowd.forEach((box, index) => box.rank += direction * (index % Math.ceil(crowd.length / WIDEST_CROWD)));
    for (const box of boxes) {
      spread(box.entering.map(edge => edge.from).filter(from => !from.entering.length && from.rank === box.rank - 1), -1);
      spread(box.leaving.map(edge => edge.to).filter(to => !to.leaving.length && to.rank === box.rank + 1), 1);
    }
    const lone = boxes.filter(box => !box.entering.length && !box.leaving.length), last = most(boxes, box => box.rank);
    lone.forEach((box, index) => box.rank = last + 1 + Math.floor(index / WIDEST_CROWD));
  }

  /** All the edges of one value share a lane, which has a box of no width in each row that it passes. */
  makeLanes() {
    const lanes = [];
    const join = (upper, lower) => {
      upper.below.push(lower);
      lower.above.push(upper);
      return lower;
    };
    for (const box of this.boxes.values()) {
      let end = box;
      for (const edge of box.leaving.toSorted((a, b) => a.to.rank - b.to.rank)) {
        if (edge.isBack || edge.to.rank - end.rank > LONGEST_WAIT) continue;
        while (end.rank < edge.to.rank - 1) {
          lanes.push(end = join(end, {width: 0, height: 0, y: 0, rank: end.rank + 1, above: [], below: []}));
        }
        edge.last = end;
      }
    }
    for (const box of this.boxes.values()) {
      for (const edge of box.entering) if (edge.last) join(edge.last, box);
    }
    return lanes;
  }

  measure() {
    let y = 0;
    for (const row of this.rows) {
      Object.assign(row, {top: y, bottom: y + most(row, box => box.height)});
      for (const box of row) Object.assign(box, {y, row});
      const slant = most(row, box => most(box.below, lower => Math.abs(lower.x - box.x)));
      y = row.bottom + ROW_GAP + clamp(slant / 16, 0, 2 * ROW_GAP);
    }
    this.bounds = boundsOf(this.rows.flat());
  }

  rowsBetween(top, bottom) {
    const [first, last] = [this.rows.findIndex(row => row.bottom >= top), this.rows.findLastIndex(row => row.top <= bottom)];
    return first < 0 ? [] : this.rows.slice(first, last + 2);
  }

  /** The node at a point: a box's own, or the constant on one of its lines. */
  nodeAt(x, y, readsLines) {
    const isHit = box => box.node && Math.abs(x - box.x) <= box.width / 2 && y >= box.y && y <= box.y + box.height;
    const box = this.rowsBetween(y, y).flat().find(isHit);
    return (readsLines && box?.lines[Math.floor((y - box.y - HEAD) / LINE)]?.node) || box?.node;
  }
}

function boundsOf(boxes) {
  if (!boxes.length) return {x: 0, y: 0, width: 1, height: 1};
  const [left, right] = [least(boxes, box => box.x - box.width / 2), most(boxes, box => box.x + box.width / 2)];
  const [top, bottom] = [least(boxes, box => box.y), most(boxes, box => box.y + box.height)];
  return {x: (left + right) / 2, y: (top + bottom) / 2, width: right - left, height: bottom - top};
}
