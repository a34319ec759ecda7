// The x of each box, by the method of Brandes and Köpf: line boxes up with their median neighbours, pack the
// resulting columns, do so from each of the four corners, and take the middle of the four answers.

const gapBetween = (a, b) => (a.width + b.width) / 2 + (a.node && b.node ? 20 : a.node || b.node ? 14 : 8);

/** A column is as far out as its widest row needs, so columns end every so many rows. */
const SHORTEST_BAND = 8, LONGEST_BAND = 16;
/** How far off the middle a band may go, to keep the edges into it straight. */
const MOST_DRIFT = 100;

function placeRows(rows) {
  for (let start = 0; start < rows.length;) {
    const end = endOfBand(rows, start), band = rows.slice(start, end);
    placeBand(band);
    const slants = band[0].flatMap(box => box.above.map(upper => upper.x - box.x)).sort((a, b) => a - b);
    const middle = boundsOf(band.flat()).x;
    const shift = clamp(slants[slants.length >> 1] ?? -middle, -middle - MOST_DRIFT, -middle + MOST_DRIFT);
    for (const box of band.flat()) box.x += shift;
    start = end;
  }
}

/** Where the fewest edges pass. */
function endOfBand(rows, start) {
  if (rows.length - start <= LONGEST_BAND + SHORTEST_BAND) return rows.length;
  const passing = rows.slice(start + SHORTEST_BAND, start + LONGEST_BAND + 1).map(row => row.flatMap(box => box.above).length);
  return start + SHORTEST_BAND + passing.lastIndexOf(Math.min(...passing));
}

function placeBand(rows) {
  const boxes = rows.flat();
  boxes.forEach((box, serial) => box.serial = serial);
  const crossesLane = edgesAcrossLanes(rows, boxes.length), answers = [];
  for (const side of ["above", "below"]) {
    for (const direction of [1, -1]) {
      const turned = (side === "above" ? rows : rows.toReversed()).map(row => direction > 0 ? row : row.toReversed());
      const xs = pack(turned, align(turned, side, direction, crossesLane, boxes.length));
      answers.push(xs.map(x => x * direction));
    }
  }
  const means = answers.map(xs => xs.reduce((sum, x) => sum + x, 0) / xs.length);
  for (const box of boxes) {
    const four = answers.map((xs, which) => xs[box.serial] - means[which]).sort((a, b) => a - b);
    box.x = (four[1] + four[2]) / 2;
  }
}

/** A test for the edges that cross a long edge's lane. Those must bend, so that the lane stays straight. */
function edgesAcrossLanes(rows, size) {
  const found = new Set(), key = (a, b) => Math.min(a.serial, b.serial) * size + Math.max(a.serial, b.serial);
  for (const row of rows.slice(1)) {
    let low = 0, waiting = [];
    const close = high => {
      for (const box of waiting) {
        for (const upper of box.above) if (upper.index < low || upper.index > high) found.add(key(box, upper));
      }
      [low, waiting] = [high, []];
    };
    for (const box of row) {
      if (!box.node && !box.above[0].node) close(box.above[0].index);
      else waiting.push(box);
    }
    close(Infinity);
  }
  return (a, b) => found.has(key(a, b));
}

/** For each box, the serial number of the first box of its column. */
function align(rows, side, direction, crossesLane, size) {
  const columns = Int32Array.from({length: size}, (_, serial) => serial);
  for (const row of rows.slice(1)) {
    let taken = -Infinity;
    for (const box of row) {
      const lane = box.node ? [] : box[side].filter(other => !other.node);
      const others = lane.length ? lane : box[side].toSorted((a, b) => direction * (a.index - b.index));
      const medians = others.slice((others.length - 1) >> 1, (others.length >> 1) + 1);
      const partner = medians.find(other => direction * other.index > taken && !crossesLane(box, other));
      if (partner) [columns[box.serial], taken] = [columns[partner.serial], direction * partner.index];
    }
  }
  return columns;
}

/** Each column goes as far back as it can, and then up to the columns after it. */
function pack(rows, columns) {
  const following = new Map(), waits = new Int32Array(columns.length), xs = new Float64Array(columns.length);
  for (const row of rows) {
    row.slice(1).forEach((box, previous) => {
      push(following, columns[row[previous].serial], [columns[box.serial], gapBetween(row[previous], box)]);
      waits[columns[box.serial]]++;
    });
  }
  const order = [...new Set(columns)].filter(column => !waits[column]);
  for (const column of order) {
    for (const [next, gap] of following.get(column) ?? []) {
      xs[next] = Math.max(xs[next], xs[column] + gap);
      if (--waits[next] === 0) order.push(next);
    }
  }
  for (const column of order.reverse()) {
    if (following.has(column)) xs[column] = least(following.get(column), ([next, gap]) => xs[next] - gap);
  }
  return Float64Array.from(columns, column => xs[column]);
}
