// The part of a layout that is in view, as SVG. Nothing else is made, so the size of the model does not matter.

/** Below this scale text is unreadable, and boxes are drawn many to a path. */
const TEXT_SCALE = 0.3;
const FAMILIES = Object.entries({
  control: /^(call|while|if|case|loop|scan|for|.*partitionedcall)$/i,
  linear: /conv(?!ert)|matmul|gemm|dot|einsum|attention|lstm|gru/i,
  reduction: /reduce|norm|pool|softmax|argm|sort|topk/i,
  activation: /[rgs]elu|sigmoid|logistic|tanh|erf|swish|silu|clip|clamp/i,
  shape: /shape|transpose|squeeze|broadcast|expand|concat|slice|split|gather|scatter|pad|flatten|tile/i,
});

const markOf = node => node.values.some(value => value.differs) ? "differs" : node.mark;

/** Edges end side by side on a box, in the order in which they come. */
function entryOf(upper, lower) {
  if (lower.above.length < 2) return lower.x;
  const order = lower.above.filter(other => other.x < upper.x).length - (lower.above.length - 1) / 2;
  return lower.x + order * Math.min(14, (lower.width - 16) / lower.above.length);
}

function curve(x1, y1, x2, y2) {
  return `C${x1},${(y1 + y2) / 2} ${x2},${(y1 + y2) / 2} ${x2},${y2}`;
}

function stepPath(upper, lower) {
  const bend = curve(upper.x, upper.row.bottom, entryOf(upper, lower), lower.y - (lower.node ? 4 : 0));
  return `M${upper.x},${upper.y + upper.height}V${upper.row.bottom}${bend}`;
}

function lanePath({from, to, last}) {
  let path = stepPath(last, to);
  for (let box = last; box !== from; box = box.above[0]) path += stepPath(box.above[0], box);
  return path;
}

const cutStart = box => `M${box.x + box.width / 2 - 8},${box.y + box.height}`;
const cutPath = ({from, to}) => `${cutStart(from)}L${to.x + to.width / 2 - 8},${to.y}`;

/** Stubs stand for edges that have no lane, or whose other end is not shown. */
function stubPaths(box, layout) {
  const isMissing = node => !node.isFolded && node.graph === layout.graph && !layout.boxes.has(node);
  const has = (edges, nodes) => edges.some(edge => !edge.last) || nodes.some(isMissing);
  const entering = has(box.entering, box.node.sources) ? `M${box.x + box.width / 2 - 8},${box.y}l8,-14` : "";
  return entering + (has(box.leaving, box.node.users) ? `${cutStart(box)}l8,14` : "");
}

function classesOf(box, layout, emphasis) {
  const {node} = box;
  box.family ??= (isOp(node) && FAMILIES.find(([, pattern]) => pattern.test(box.name))?.[0]) || "";
  return [node.kind, box.family, markOf(node), node.graph !== layout.graph && "outer", emphasis.get(node)]
    .filter(Boolean).join(" ");
}

function drawBox(box, layout, emphasis) {
  const {width, height} = box;
  const lines = box.lines.map((line, index) => {
    const classes = line.node ? `${markOf(line.node)} ${emphasis.get(line.node) ?? ""}` : line.mark || "";
    return svg("text", {class: classes, x: PADDING, y: HEAD + LINE * index + 9}, line.text);
  });
  const attributes = {class: `node ${classesOf(box, layout, emphasis)}`, "data-id": box.node.id};
  return svg("g", {...attributes, transform: `translate(${box.x - width / 2},${box.y})`},
    svg("rect", {class: "box", width, height, rx: 5}),
    svg("rect", {class: "family", x: 2, y: 4, width: 3, height: height - 8, rx: 1.5}),
    svg("text", {class: "name", x: PADDING, y: 15}, box.name), lines);
}

function drawFromAfar(boxes, emphasis) {
  const outline = box => `M${box.x - box.width / 2},${box.y}h${box.width}v${box.height}h${-box.width}z`;
  const groups = Map.groupBy(boxes, box => `${markOf(box.node)} ${emphasis.get(box.node) ?? ""}`);
  return [...groups].map(([classes, alike]) =>
    svg("g", {class: classes}, svg("path", {class: "box", d: alike.map(outline).join("")})));
}

/** `emphasis` maps nodes to `chosen` or `beside`. */
function drawView(layout, view, scale, emphasis) {
  const all = layout.rowsBetween(view.top, view.bottom).flat();
  const boxes = all.filter(box => box.node && box.x + box.width / 2 > view.left && box.x - box.width / 2 < view.right);
  const join = (items, path) => items.map(path).join("");
  const steps = join(all, lower => join(lower.above, upper => stepPath(upper, lower)));
  const heads = join(boxes, lower => join(lower.above, upper => `M${entryOf(upper, lower)},${lower.y}l-3,-6h6z`));
  const chosen = [...emphasis].filter(([, kind]) => kind === "chosen").map(([node]) => layout.boxes.get(node));
  const lit = chosen.filter(Boolean).flatMap(box => [...box.entering, ...box.leaving]);
  return [
    svg("path", {class: "edges", d: steps}),
    svg("path", {class: "edges cut", d: join(boxes, box => stubPaths(box, layout))}),
    svg("path", {class: "edges lit", d: join(lit.filter(edge => edge.last), lanePath)}),
    svg("path", {class: "edges cut lit", d: join(lit.filter(edge => !edge.last), cutPath)}),
    scale >= TEXT_SCALE && svg("path", {class: "heads", d: heads}),
    scale >= TEXT_SCALE ? boxes.map(box => drawBox(box, layout, emphasis)) : drawFromAfar(boxes, emphasis),
  ];
}

/** For the strip beside a pane: a tick at the height of each op that changed. */
function drawTicks(layout) {
  const marked = Map.groupBy([...layout.boxes.values()].filter(box => markOf(box.node)), box => markOf(box.node));
  return [...marked].map(([mark, boxes]) =>
    svg("path", {class: mark, d: boxes.map(box => `M3,${box.y + box.height / 2}h8`).join("")}));
}
