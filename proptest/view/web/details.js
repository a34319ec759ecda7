// The panel that says all about the selected op or change.

const KEYS = [
  ["drag wasd", "move"], ["shift+wheel", "scroll"], ["wheel + -", "zoom"], ["f", "fit all of the graph"],
  ["h", "back to the top"], ["/", "find an op; enter for the next"], ["j k", "the next or previous change"],
  ["↑ ↓", "to an operand or a user"], ["← →", "along the row"], ["enter", "open a region or a function"],
  ["backspace", "leave it"], ["n", "only the neighbourhood"], ["t", "light or dark"], ["esc", "select nothing"],
];

const part = (title, lines) => lines.length > 0 && [html("h3", {}, title), lines];

function helpDetails(hasPasses) {
  const legend = [row("rewritten or removed", "", null, "gone"), row("new", "", null, "made"), row("changed in place", "", null, "edited")];
  return [
    html("p", {}, hasPasses ? "Choose a change above, or an op in a graph." : "Choose an op in the graph."),
    hasPasses && part("Colours", legend),
    part("Keys", KEYS.map(([key, meaning]) => row(key.padEnd(12), meaning))),
  ];
}

function nodeLink(app, side, node, prefix, note = node.results.join(", ")) {
  return row(prefix + shortName(node), note, () => app.chooseNode(side, node));
}

function operandRows(app, side, ports) {
  return rows(ports, ([id, result], index) => {
    const source = side.nodes.get(id);
    if (!source) return row(`#${index} undefined`);
    const which = source.results.length > 1 ? ` (result ${result})` : "";
    const value = source.value && !source.extent ? ` = ${source.value}` : "";
    return nodeLink(app, side, source, `#${index} `, `${source.results[result] ?? ""}${which}${value}`);
  });
}

function valueRows(app, side, node) {
  const other = side === app.before ? app.after : app.before;
  return node.values.flatMap(value => {
    const [id, result] = value.counterpart ?? [];
    const twin = other?.nodes.get(id)?.values.find(each => each.port[1] === result);
    const both = [[side, value], [other, twin]].filter(([, each]) => each);
    if (side !== app.before) both.reverse();
    const lines = both.map(([{name}, {text}]) => row(`${name}: `.padEnd(8) + text));
    return [value.differs && row(value.differs, "", null, "differs"), ...lines];
  });
}

function nodeDetails(app, side, node) {
  const opened = (node.opens ?? []).map(key => side.graphs.get(key));
  const graphLink = graph => row(`▸ ${graph.title}`, count(graph.nodes.filter(isOp).length, "op"), () => app.enter(graph));
  const changeLink = change => row(change.rule, `${change.op} in ${change.pass}`, () => app.chooseChange(change));
  return [
    html("h2", {}, node.name),
    html("p", {}, isOp(node) ? node.place || node.label : `${node.kind} of ${node.graph.title}`),
    part("Values", valueRows(app, side, node)),
    part("Open", opened.map(graphLink)),
    part("Constant", [node.value, node.extent].filter(Boolean).map(text => row(text))),
    part("Operands", operandRows(app, side, node.operands)),
    part("Used inside", operandRows(app, side, node.captures ?? [])),
    part("Results", rows(node.results, type => row(type))),
    part("Users", rows(node.users, user => nodeLink(app, side, user, ""))),
    part("History", rows(app.history.of(node), changeLink)),
    part("Attributes", (node.attributes ?? []).map(([name, text]) => row(name, `= ${text}`))),
  ];
}

function changeDetails(app, change) {
  const lines = (ids, side, sign, mark) => rows(ids, id => {
    const node = side?.nodes.get(id), [name, types] = node ? [node.name, node.results.join(", ")] : app.data.summaries[id] ?? [];
    return row(`${sign} ${name ?? "an op that a later change takes"}`, types, node && (() => app.chooseNode(side, node)), mark);
  });
  const heirs = change.heirs.filter(id => !change.made.includes(id));
  const later = change.made.flatMap(id => app.history.ended.get(id) ?? []).filter(other => other.number > change.number);
  return [
    html("h2", {}, change.rule),
    html("p", {}, `${change.op}, in ${change.pass}`), html("p", {}, change.place),
    part("Before", lines(change.gone, app.before, "−", "gone")),
    part("After", lines(change.made, app.after, "+", "made")),
    part("Its users now use", lines(heirs, app.after, "→", "")),
    part("Then", rows([...new Set(later)], other => row(other.rule, other.op, () => app.chooseChange(other)))),
  ];
}

function failureBanner(app, {message, first, problems}) {
  const node = first && app.before.nodes.get(first[0]);
  const link = node && html("button", {class: "link", onclick: () => app.chooseNode(app.before, node)}, node.name);
  const unrun = Object.entries(problems).filter(([, problem]) => problem);
  const agrees = !node && !unrun.length && app.after && app.data.values.before.length > 0;
  return [
    html("b", {}, message),
    node && ["\nThe two sides first differ at ", link, `: ${node.values.find(value => value.differs).differs}.`],
    agrees && "\nOn passwright's interpreter, the results of the two sides agree.",
    unrun.map(([side, problem]) => `\nThe module ${side} does not run: ${problem}`),
  ];
}
