// Draws a graph grouped by machine. Its owner says what each part shows.

/** @import {Edge, Named} from "./api.js" */
/** @import {Wire} from "./layout.js" */
import { nodeKey } from "./api.js";
import { Canvas } from "./canvas.js";
import { svg, update } from "./dom.js";
import { layOut, pathOf, wiresOf } from "./layout.js";

/**
 * @typedef {{mood: string, figure?: string, note?: string, badge?: string}} Look
 * @typedef {{node: (key: string) => Look, wire: (wire: Wire) => Look, box: (machine: string) => Look}} Looks
 */

const ruler = document.createElement("canvas").getContext("2d");

/** `text`, cut to a width in the font of names. @param {string} text @param {number} width */
function fitted(text, width) {
  if (!ruler) return text;
  ruler.font = `600 12px ${getComputedStyle(document.body).fontFamily}`;
  if (ruler.measureText(text).width <= width) return text;
  const letters = [...text].slice(0, 60);
  while (letters.length && ruler.measureText(`${letters.join("")}…`).width > width) letters.pop();
  return `${letters.join("")}…`;
}

export class Graph {
  /** The key of the node or wire that is picked. */
  selected = "";
  /** @type {Wire[]} */
  wires = [];
  #canvas;
  #onSelect;
  #shape = "";
  /** @type {ReturnType<typeof layOut> | undefined} */
  #layout;
  /** @type {((looks: Looks) => void)[]} */
  #painters = [];

  /** @param {HTMLElement} frame @param {() => void} onSelect */
  constructor(frame, onSelect) {
    this.#canvas = new Canvas(frame);
    this.#onSelect = onSelect;
  }

  /** @param {string} key */
  select(key) {
    this.selected = key;
    this.#onSelect();
  }

  /** Selects a node, and brings it into view. @param {string} key */
  reveal(key) {
    const place = this.#layout?.places.get(key);
    if (place) this.#canvas.reveal(place);
    this.select(key);
  }

  /** @param {Named[]} nodes @param {Edge[]} edges @param {Looks} looks */
  show(nodes, edges, looks) {
    const shape = JSON.stringify([nodes.map(nodeKey), edges]);
    if (shape !== this.#shape) {
      this.#shape = shape;
      this.#draw(nodes, edges);
    }
    for (const paint of this.#painters) paint(looks);
  }

  /** @param {Named[]} nodes @param {Edge[]} edges */
  #draw(nodes, edges) {
    this.wires = wiresOf(nodes, edges);
    const layout = layOut(nodes, this.wires, this.#canvas.room());
    [this.#layout, this.#painters] = [layout, []];
    this.#canvas.content.replaceChildren(
      ...layout.boxes.filter((box) => box.machine).map((box) => this.#box(box)),
      ...layout.routes.map((route) => this.#wire(route)),
      ...nodes.map((node) => this.#node(node, layout)),
    );
    this.#canvas.fit(layout);
  }

  /** @param {import("./layout.js").Box} box */
  #box({ machine, x, y, width, height }) {
    const title = svg("text", { x: 28, y: 22 });
    const parts = [
      svg("rect", { width, height, rx: 12 }),
      svg("circle", { cx: 16, cy: 17.5, r: 4.5 }),
    ];
    const group = svg("g", { transform: `translate(${x} ${y})` }, ...parts, title);
    this.#painters.push((looks) => {
      const { mood, note = "" } = looks.box(machine);
      group.setAttribute("class", `machine ${mood}`);
      const name = fitted(machine, width - 48 - note.length * 6.5);
      update(title, svg("tspan", { class: "name" }, name), svg("tspan", { dx: 8 }, note));
    });
    return group;
  }

  /** @param {ReturnType<typeof layOut>["routes"][number]} route */
  #wire({ wire, points, label }) {
    const [d, [x, y]] = [pathOf(points), points[points.length - 1]];
    const text = label && svg("text", { x: label[0], y: label[1] - 4 });
    const below = label && svg("text", { x: label[0], y: label[1] + 13 });
    const paths = [svg("path", { class: "reach", d }), svg("path", { class: "line", d })];
    const head = svg("path", { class: "head", d: `M${x} ${y}l-6 -3.5v7z` });
    const group = this.#pickable(wire.key, wire.edge.name, ...paths, head, text, below);
    this.#painters.push((looks) => {
      const { mood, figure, note } = looks.wire(wire);
      const isNear = [wire.key, wire.from, wire.to].includes(this.selected);
      group.setAttribute(
        "class",
        `wire ${label ? "link" : ""} ${mood} ${isNear ? "selected" : ""}`,
      );
      if (text) update(text, figure);
      if (below) update(below, note);
    });
    return group;
  }

  /** @param {Named} node @param {ReturnType<typeof layOut>} layout */
  #node(node, { cell: { width, height }, places }) {
    const key = nodeKey(node);
    const { x, y } = places.get(key) ?? { x: 0, y: 0 };
    const isTall = height > 40;
    const name = svg("text", { class: "name", x: 9, y: isTall ? 20 : 17 });
    const note = svg("text", { class: "note", x: 9, y: 37 });
    const figure = svg("text", { class: "figure", x: width - 8, y: isTall ? 37 : 17 });
    const badge = svg("g", { class: "badge", transform: `translate(${width - 6} 0)` });
    const body = svg("rect", { width, height, rx: isTall ? 8 : 6 });
    const group = this.#pickable(key, `${node.name}: ${node.op}`, body, name, note, figure, badge);
    group.setAttribute("transform", `translate(${x} ${y - height / 2})`);
    this.#painters.push((looks) => {
      const look = looks.node(key);
      group.setAttribute("class", `node ${look.mood} ${key === this.selected ? "selected" : ""}`);
      const room = width - 18 - (look.figure?.length ?? 0) * 6.2;
      update(name, fitted(node.name, isTall ? width - 16 : room));
      update(note, isTall && fitted(look.note ?? "", room * 1.2));
      update(figure, look.figure);
      const wide = (look.badge?.length ?? 0) * 5.6 + 10;
      const ground = svg("rect", { x: -wide, y: -7, width: wide, height: 13, rx: 6.5 });
      const words = svg("text", { x: -wide / 2, y: 3 }, look.badge);
      update(badge, ...(look.badge ? [ground, words] : []));
    });
    return group;
  }

  /** @param {string} key @param {string} title @param {import("./dom.js").Child[]} parts */
  #pickable(key, title, ...parts) {
    const group = svg("g", { tabindex: 0, role: "button" }, svg("title", {}, title), ...parts);
    const toggle = () => this.select(this.selected === key ? "" : key);
    group.addEventListener("click", toggle);
    group.addEventListener("keydown", (event) => event.key === "Enter" && toggle());
    return group;
  }
}
