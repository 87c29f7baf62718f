// Arranges the machines' boxes, and joins them with links.

/** @import {Edge, Named} from "./api.js" */
/** @import {Cell, Point} from "./layers.js" */
import { linkKey, nodeKey } from "./api.js";
import { layOutBox } from "./layers.js";

/**
 * @typedef {{key: string, from: string, to: string, edge: Edge, producer: Named, consumer: Named}} Wire
 * @typedef {{machine: string, x: number, y: number, width: number, height: number}} Box
 */

/** Past this, nodes are drawn small, and the graph gets the whole page. */
export const MANY_NODES = 30;
/** The space between boxes. Across, it has room for a link's label. */
const [GAP_X, GAP_Y] = [104, 18];

/** An edge between copies joins those of one machine; any other joins every pair of its ends.
 * @param {Named[]} nodes @param {Edge[]} edges @returns {Wire[]} */
export function wiresOf(nodes, edges) {
  const named = Map.groupBy(nodes, (node) => node.name);
  return edges.flatMap((edge) => {
    const [producers, consumers] = [named.get(edge.from) ?? [], named.get(edge.to) ?? []];
    const areCopies = producers.length > 1 && consumers.length > 1;
    return producers.flatMap((producer) =>
      consumers
        .filter((consumer) => !areCopies || consumer.machine === producer.machine)
        .map((consumer) => {
          const key = linkKey({ name: edge.name, from: producer.machine, to: consumer.machine });
          return { key, from: nodeKey(producer), to: nodeKey(consumer), edge, producer, consumer };
        }),
    );
  });
}

/** The machines in columns, each right of those that feed it, as far as cycles allow.
 * @param {string[]} machines @param {Wire[]} wires */
function columnsOf(machines, wires) {
  const inputs = Map.groupBy(wires, (wire) => wire.consumer.machine);
  /** @type {Map<string, number>} */
  const ranks = new Map();
  const rankOf = (/** @type {string} */ machine) => {
    if (!ranks.has(machine)) {
      ranks.set(machine, -1);
      const feeders = (inputs.get(machine) ?? []).map((wire) => wire.producer.machine);
      ranks.set(machine, Math.max(-1, ...feeders.map(rankOf)) + 1);
    }
    return ranks.get(machine) ?? 0;
  };
  machines.toReversed().forEach(rankOf);
  return [...Map.groupBy(machines, rankOf)].sort(([a], [b]) => a - b).map(([, column]) => column);
}

/** @param {Named[]} nodes @param {Wire[]} wires @param {Cell} cell
 * @param {number} wrap the most columns of nodes in a box @param {number} stack the most boxes in a column */
function arrange(nodes, wires, cell, wrap, stack) {
  const members = Map.groupBy(nodes, (node) => node.machine);
  const columns = columnsOf([...members.keys()], wires).flatMap((column) => {
    const each = Math.ceil(
      column.length / Math.ceil(column.length / Math.min(stack, column.length)),
    );
    return [...Map.groupBy(column, (_, at) => Math.floor(at / each)).values()];
  });
  const laid = columns.map((column) =>
    column.map((machine) => {
      const own = wires.filter((it) =>
        [it.producer.machine, it.consumer.machine].includes(machine),
      );
      return { machine, ...layOutBox((members.get(machine) ?? []).map(nodeKey), own, cell, wrap) };
    }),
  );
  const heights = laid.map((column) => column.reduce((sum, it) => sum + it.height + GAP_Y, -GAP_Y));
  const height = Math.max(0, ...heights);
  /** @type {Box[]} */
  const boxes = [];
  /** @type {Map<string, {x: number, y: number}>} */
  const places = new Map();
  /** @type {Map<string, Map<string, Point[]>>} */
  const pieces = new Map();
  let right = -GAP_X;
  laid.forEach((column, at) => {
    right += GAP_X + Math.max(...column.map((box) => box.width));
    let y = (height - heights[at]) / 2;
    for (const box of column) {
      const x = right - box.width;
      boxes.push({ machine: box.machine, x, y, width: box.width, height: box.height });
      for (const [key, spot] of box.spots) places.set(key, { x: x + spot.x, y: y + spot.y });
      const moved = (/** @type {Point} */ it) =>
        /** @type {Point} */ ([x + it[0], y + it[1], it[2]]);
      pieces.set(box.machine, new Map(box.routes.map((it) => [it.key, it.points.map(moved)])));
      y += box.height + GAP_Y;
    }
  });

  let below = height;
  const routes = wires.map((wire) => {
    const [out, into] = [wire.producer, wire.consumer].map(
      (end) => pieces.get(end.machine)?.get(wire.key) ?? [],
    );
    if (out === into) return { wire, points: out, label: undefined };
    const [[x0, y0], [x1]] = [out[out.length - 1], into[0]];
    if (x1 > x0) return { wire, points: [...out, ...into], label: [x0 + GAP_X / 2 - 14, y0] };
    below += 24;
    /** @type {Point[]} */
    const detour = [
      [x0, below, -1],
      [x1, below, -1],
    ];
    return { wire, points: [...out, ...detour, ...into], label: [(x0 + x1) / 2, below] };
  });
  return { cell, boxes, places, routes, width: Math.max(0, right), height: below };
}

/** The layout that shows largest in a frame of this size.
 * @param {Named[]} nodes @param {Wire[]} wires @param {{width: number, height: number}} frame */
export function layOut(nodes, wires, frame) {
  const cell =
    nodes.length > MANY_NODES
      ? { width: 124, height: 26, gapX: 20, gapY: 7 }
      : { width: 132, height: 48, gapX: 30, gapY: 16 };
  const choices = [1000, 12, 8, 6, 4].flatMap((wrap) =>
    [1000, 12, 6].map((stack) => {
      const layout = arrange(nodes, wires, cell, wrap, stack);
      return {
        layout,
        zoom: Math.min(frame.width / layout.width, frame.height / layout.height, 0.85),
      };
    }),
  );
  // Folding makes a graph harder to follow, so it has to be well worth it.
  return choices.reduce((best, next) => (next.zoom > best.zoom * 1.15 ? next : best)).layout;
}

/** A smooth path through `points`. @param {Point[]} points */
export function pathOf(points) {
  const steps = points.slice(1).map(([x, y, heading], at) => {
    const [x0, y0, heading0] = points[at];
    const pull =
      heading === heading0 ? Math.abs(x - x0) / 2 : Math.min(22, 8 + Math.abs(y - y0) / 3);
    return `C${x0 + heading0 * pull} ${y0} ${x - heading * pull} ${y} ${x} ${y}`;
  });
  return `M${points[0][0]} ${points[0][1]}${steps.join("")}`;
}
