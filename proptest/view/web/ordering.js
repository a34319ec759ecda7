// The order of the boxes in each row. A box has `above` and `below`, its neighbours in the next rows.

const SWEEPS = 6;

/** Rows in which few edges cross. Each box gets its `index`. */
function orderRows(boxes) {
  const rows = firstOrder(boxes);
  let best = rows.map(row => [...row]), fewest = crossings(rows);
  for (let sweep = 0; sweep < SWEEPS && fewest > 0; sweep++) {
    const [turn, side] = sweep % 2 ? [rows.toReversed(), "below"] : [rows, "above"];
    for (const row of turn) sortByNeighbours(row, side);
    const found = crossings(rows);
    if (found < fewest) [best, fewest] = [rows.map(row => [...row]), found];
  }
  best.forEach(number);
  return best;
}

const number = row => row.forEach((box, index) => box.index = index);

/** Depth first from the last results, so that operands stand in their order. */
function firstOrder(boxes) {
  const rows = [], seen = new Set();
  const pending = boxes.filter(box => !box.below.length).sort((a, b) => a.rank - b.rank);
  while (pending.length) {
    const box = pending.pop();
    if (seen.has(box)) continue;
    seen.add(box);
    (rows[box.rank] ??= []).push(box);
    for (const upper of box.above.toReversed()) pending.push(upper);
  }
  const filled = rows.filter(Boolean);
  filled.forEach(number);
  return filled;
}

/** A box with no neighbour on that side keeps its place. */
function sortByNeighbours(row, side) {
  const moving = row.filter(box => box[side].length);
  for (const box of moving) box.pull = box[side].reduce((sum, other) => sum + other.index, 0) / box[side].length;
  const places = moving.map(box => box.index);
  moving.sort((a, b) => a.pull - b.pull).forEach((box, at) => row[places[at]] = box);
  number(row);
}

/** Counts inversions with a Fenwick tree. */
function crossings(rows) {
  let total = 0;
  rows.slice(1).forEach((row, upper) => {
    const tree = new Int32Array(rows[upper].length + 1);
    let seen = 0;
    for (const box of row) {
      for (const {index} of box.above) {
        total += seen;
        for (let at = index + 1; at > 0; at -= at & -at) total -= tree[at];
      }
      for (const {index} of box.above) {
        for (let at = index + 1; at < tree.length; at += at & -at) tree[at]++;
      }
      seen += box.above.length;
    }
  });
  return total;
}
