// Lays one machine's nodes out in columns, so that items flow from left to right.

/**
 * @typedef {{width: number, height: number, gapX: number, gapY: number}} Cell
 * @typedef {[x: number, y: number, heading: 1 | -1]} Point
 * @typedef {{key: string, from: string, to: string}} Arrow
 * @typedef {{column: number, room: number, x: number, y: number, ins: Spot[], outs: Spot[]}} Spot
 */

/** The height that an edge needs where it passes a column. */
const LANE = 12;
/** The distance between edges that run back to the left. */
const TRACK = 5;
const MARGIN = 20;
const TITLE = 34;

/** Each node goes just left of its nearest consumer, or else as far left as it can.
 * @param {string[]} nodes @param {Arrow[]} forward */
function columnsOf(nodes, forward) {
  const columns = new Map(nodes.map((node) => [node, 0]));
  const at = (/** @type {string} */ node) => columns.get(node) ?? 0;
  const [ins, outs] = [Map.groupBy(forward, (it) => it.to), Map.groupBy(forward, (it) => it.from)];
  for (const node of nodes) {
    columns.set(node, Math.max(0, ...(ins.get(node) ?? []).map((it) => at(it.from) + 1)));
  }
  for (const node of nodes.toReversed()) {
    const limits = outs.get(node)?.map((it) => at(it.to) - 1);
    if (limits && limits.length >= (ins.get(node)?.length ?? 0)) {
      columns.set(node, Math.min(...limits));
    }
  }
  return at;
}

/** Sorts a column by its neighbours' heights, and brings each spot as near to those as fits.
 * @param {Spot[]} column @param {"ins" | "outs"} side */
function settle(column, side) {
  for (const spot of column) {
    const others = spot[side];
    if (others.length) spot.y = others.reduce((sum, other) => sum + other.y, 0) / others.length;
  }
  column.sort((a, b) => a.y - b.y);
  /** Runs of spots that touch. @type {{spots: Spot[], top: number, room: number}[]} */
  const runs = [];
  for (const spot of column) {
    let run = { spots: [spot], top: spot.y - spot.room / 2, room: spot.room };
    for (let above = runs.at(-1); above && above.top + above.room > run.top; above = runs.at(-1)) {
      const spots = [...above.spots, ...run.spots];
      const tops = above.top * above.spots.length + (run.top - above.room) * run.spots.length;
      run = { spots, top: tops / spots.length, room: above.room + run.room };
      runs.pop();
    }
    runs.push(run);
  }
  for (let { spots, top } of runs) {
    for (const spot of spots) {
      spot.y = top + spot.room / 2;
      top += spot.room;
    }
  }
}

/** Gives the spots first heights in the order of a walk, which keeps each branch together.
 * @param {Spot[]} spots */
function seed(spots) {
  const seen = new Set();
  /** @type {number[]} */
  const bottoms = [];
  for (const first of spots) {
    if (seen.has(first)) continue;
    const top = Math.max(0, ...bottoms.flat());
    const pending = [first];
    for (let spot = pending.pop(); spot; spot = pending.pop()) {
      if (seen.has(spot)) continue;
      seen.add(spot);
      spot.y = Math.max(top, bottoms[spot.column] ?? 0) + spot.room / 2;
      bottoms[spot.column] = spot.y + spot.room / 2;
      pending.push(...spot.outs.toReversed(), ...spot.ins.toReversed());
    }
  }
}

/** Folds the columns into bands of `wrap`, one below the other. Returns each band's bottom.
 * @param {Spot[][]} columns @param {number} wrap @param {Cell} cell */
function fold(columns, wrap, cell) {
  const bottoms = [];
  for (let first = 0, top = TITLE; first < columns.length; first += wrap) {
    const spots = columns.slice(first, first + wrap).flat();
    const lift = top - spots.reduce((y, spot) => Math.min(y, spot.y - spot.room / 2), Infinity);
    for (const spot of spots) {
      spot.x = MARGIN + (spot.column - first) * (cell.width + cell.gapX);
      spot.y += lift;
      top = Math.max(top, spot.y + spot.room / 2);
    }
    bottoms.push(top + LANE / 2);
    const onward = columns[first + wrap - 1]?.flatMap((spot) => spot.outs) ?? [];
    top += LANE + onward.length * TRACK;
  }
  return bottoms;
}

/** Where `nodes`, which come producers first, go in their box. An arrow with one end elsewhere is
 * led to the box's side.
 * @param {string[]} nodes @param {Arrow[]} arrows @param {Cell} cell @param {number} wrap */
export function layOutBox(nodes, arrows, cell, wrap) {
  const order = new Map(nodes.map((node, at) => [node, at]));
  const isForward = (/** @type {Arrow} */ it) =>
    (order.get(it.from) ?? Infinity) < (order.get(it.to) ?? -1);
  const columnOf = columnsOf(nodes, arrows.filter(isForward));
  const count = Math.max(0, ...nodes.map(columnOf)) + 1;
  /** @type {Spot[][]} */
  const columns = Array.from({ length: count }, () => []);
  const add = (/** @type {number} */ column, /** @type {number} */ room) => {
    /** @type {Spot} */
    const spot = { column, room, x: 0, y: 0, ins: [], outs: [] };
    columns[column].push(spot);
    return spot;
  };
  const spots = new Map(nodes.map((node) => [node, add(columnOf(node), cell.height + cell.gapY)]));
  const bandOf = (/** @type {Spot} */ spot) => Math.floor(spot.column / wrap);

  const trails = arrows.map((arrow) => {
    const [from, to] = [spots.get(arrow.from), spots.get(arrow.to)];
    if (from && to && !isForward(arrow)) return { arrow, from, to, trail: [from, to] };
    const band = bandOf(/** @type {Spot} */ (from ?? to));
    const end = to?.column ?? Math.min(count, (band + 1) * wrap);
    const trail = from ? [from] : [];
    for (let at = from ? from.column + 1 : band * wrap; at < end; at++) trail.push(add(at, LANE));
    if (to) trail.push(to);
    trail.slice(1).forEach((spot, at) => {
      spot.ins.push(trail[at]);
      trail[at].outs.push(spot);
    });
    return { arrow, from, to, trail };
  });

  seed([...spots.values()]);
  for (let sweep = 0; sweep < 4; sweep++) {
    for (const column of columns) settle(column, "ins");
    for (const column of columns.toReversed()) settle(column, "outs");
  }
  for (const column of columns) settle(column, "ins");
  const bottoms = fold(columns, wrap, cell);
  const width = 2 * MARGIN + Math.min(count, wrap) * (cell.width + cell.gapX) - cell.gapX;

  const routes = trails.map(({ arrow, from, to, trail }) => {
    /** @type {Point[]} */
    const points = from ? [] : [[0, trail[0].y, 1]];
    trail.forEach((spot, at) => {
      const before = trail[at - 1];
      if (before && spot.x <= before.x) {
        const band = Math.min(bandOf(before), bandOf(spot));
        const below = bottoms[band];
        bottoms[band] += TRACK;
        points.push([before.x + cell.width, below, -1], [spot.x, below, -1]);
      }
      if (before || !from) points.push([spot.x, spot.y, 1]);
      if (at + 1 < trail.length || !to) points.push([spot.x + cell.width, spot.y, 1]);
    });
    if (!to) points.push([width, trail[trail.length - 1].y, 1]);
    return { key: arrow.key, points };
  });
  return { width, height: (bottoms.at(-1) ?? TITLE) + LANE / 2, spots, routes };
}
