// A card for each of the dashboard's sinks.

/** @import {NodeStatus} from "./api.js" */
/** @import {Live} from "./live.js" */
import { look } from "./api.js";
import { html, update } from "./dom.js";
import { count } from "./format.js";
import { drawGauge, drawPlot } from "./plot.js";

const OPS = ["ui_image", "ui_plot", "ui_gauge", "ui_tree"];
/** A browser has six connections to a server, and the status needs one. */
const MOST_AT_ONCE = 4;

/** Nested lists. A cycle has no root, so it is written from any of its members.
 * @param {{parents: [child: string, parent: string][]}} tree */
function drawTree({ parents }) {
  const unwritten = Map.groupBy(parents, ([, parent]) => parent);
  const children = new Set(parents.map(([child]) => child));
  /** @param {string} name @returns {HTMLElement} */
  const branch = (name) => {
    const below = unwritten.get(name);
    unwritten.delete(name);
    return html("li", "", name, below && html("ul", "", ...below.map(([child]) => branch(child))));
  };
  const names = [...unwritten.keys()].sort((a, b) => +children.has(a) - +children.has(b));
  const roots = names.map((name) => unwritten.has(name) && branch(name));
  return parents.length ? [html("ul", "tree", ...roots)] : [];
}

class Card {
  #title = html("h3", "");
  #place = html("span", "faint");
  #body = html("div", "body");
  #canvas = html("canvas", "");
  element = html(
    "figure",
    "card view",
    html("figcaption", "row", this.#title, this.#place),
    this.#body,
  );
  isBusy = false;
  askedAt = 0;
  /** How many items the sink had taken when its view was last fetched. */
  #fetched = -1;
  #isFlowing = false;

  /** @param {NodeStatus} node */
  constructor(node) {
    this.node = node;
    update(this.#title, node.name);
  }

  /** @param {NodeStatus} node */
  follow(node) {
    this.node = node;
    this.#isFlowing = !node.wait && !node.done;
    const isAway = node.wait?.reason === "machine_down";
    this.element.classList.toggle("away", isAway);
    update(this.#place, isAway ? `${node.machine} is down` : node.machine);
  }

  isDue() {
    const { top, bottom, height } = this.element.getBoundingClientRect();
    const isSeen = height > 0 && bottom > 0 && top < innerHeight;
    const pause = this.#isFlowing && this.node.op === "ui_image" ? 100 : 500;
    const hasNews = this.#isFlowing || this.#fetched !== this.node.items_in;
    return isSeen && hasNews && !this.isBusy && performance.now() > this.askedAt + pause;
  }

  async refresh() {
    [this.isBusy, this.askedAt] = [true, performance.now()];
    try {
      const taken = this.node.items_in;
      await this.#show(new Uint8Array(await (await look(this.node)).arrayBuffer()));
      this.#fetched = taken;
    } catch {
      // The status says why: its machine is away, or the flow has ended.
      this.askedAt += 2000;
    }
    this.isBusy = false;
  }

  /** @param {Uint8Array<ArrayBuffer>} bytes a line of JSON, and then a picture if there is one */
  async #show(bytes) {
    const end = bytes.indexOf(10) + 1;
    const view = JSON.parse(new TextDecoder().decode(bytes.subarray(0, end)));
    update(this.#title, view.title);
    if (end < bytes.length) {
      const picture = await createImageBitmap(new Blob([bytes.subarray(end)])).catch(() => null);
      if (picture) return this.#paint(picture);
      view.error = "the picture is damaged";
    }
    const draw = { ui_plot: drawPlot, ui_gauge: drawGauge, ui_tree: drawTree }[this.node.op];
    const parts = draw?.(view, this.#body.clientWidth) ?? [];
    const lack = !parts.length && html("p", "faint", view.error ?? "Nothing yet");
    const rest = view.left_out > 0 && html("small", "faint", `${count(view.left_out)} left out`);
    update(this.#body, ...parts, lack, rest);
  }

  /** @param {ImageBitmap} picture */
  #paint(picture) {
    [this.#canvas.width, this.#canvas.height] = [picture.width, picture.height];
    this.#canvas.getContext("2d")?.drawImage(picture, 0, 0);
    picture.close();
    if (!this.#canvas.isConnected) this.#body.replaceChildren(this.#canvas);
  }
}

export class Views {
  /** @type {Map<string, Card>} */
  #cards = new Map();
  #shelf;

  /** @param {HTMLElement} shelf */
  constructor(shelf) {
    this.#shelf = shelf;
  }

  /** @param {Live} live */
  show(live) {
    const old = this.#cards;
    const sinks = OPS.flatMap((op) => [...live.nodes].filter(([, node]) => node.op === op));
    this.#cards = new Map(sinks.map(([key, node]) => [key, old.get(key) ?? new Card(node)]));
    for (const [key, node] of sinks) this.#cards.get(key)?.follow(node);
    if (sinks.length !== old.size || sinks.some(([key]) => !old.has(key))) {
      this.#shelf.replaceChildren(...[...this.#cards.values()].map((card) => card.element));
    }
  }

  /** Fetches the views that are on the screen, the longest waiting first. */
  async refresh() {
    const cards = [...this.#cards.values()].sort((a, b) => a.askedAt - b.askedAt);
    const room = MOST_AT_ONCE - cards.filter((card) => card.isBusy).length;
    for (const card of cards.filter((card) => card.isDue()).slice(0, room)) void card.refresh();
  }
}
