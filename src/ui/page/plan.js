// The graph as written beside the graph that runs, and the rewrites between them.

/** @import {Plan, Sketch} from "./api.js" */
import { get, nodeKey } from "./api.js";
import { list } from "./details.js";
import { byId, html, update } from "./dom.js";
import { Graph } from "./graph.js";

export class PlanPage {
  #before = new Graph(byId("before"), () => this.#pick(this.#before, this.#after));
  #after = new Graph(byId("after"), () => this.#pick(this.#after, this.#before));
  /** @type {Plan | undefined} */
  #plan;
  #epoch = 0;

  /** @param {number} epoch */
  async refresh(epoch) {
    try {
      if (epoch !== this.#epoch) this.#plan = await (await get("plan")).json();
      this.#epoch = epoch;
    } catch {
      // A busy machine may be slow to answer. The next status asks again.
    }
    this.#show();
  }

  /** @param {Graph} picked @param {Graph} other */
  #pick(picked, other) {
    if (picked.selected) other.selected = "";
    this.#show();
  }

  #show() {
    if (!this.#plan) return;
    const { before, after, rewrites } = this.#plan;
    const picked = [draw(this.#before, before, after), draw(this.#after, after, before)].find(
      Boolean,
    );
    const facts = picked && [
      html("h3", "", picked.name),
      list({
        Operator: picked.op,
        Parameters: picked.params,
        Line: picked.site,
        Machine: picked.machine,
        Fragment: picked.fragment?.toString(),
      }),
    ];
    const entries = rewrites.map(({ pass, rule, nodes }) => {
      const title = html("div", "row", html("b", "", rule), html("span", "faint", pass));
      return html("div", "entry", title, html("div", "faint", nodes.join(", ")));
    });
    const none = !entries.length && html("p", "faint", "The passes only placed the nodes.");
    update(
      byId("rewrites"),
      ...(facts ?? []),
      html("h2", "", "Rewrites, in order"),
      none,
      ...entries,
    );
  }
}

/** Marks the nodes that `other` lacks, and returns the one that is selected.
 * @param {Graph} graph @param {Sketch} sketch @param {Sketch} other */
function draw(graph, sketch, other) {
  const nodes = new Map(sketch.nodes.map((node) => [nodeKey(node), node]));
  const names = new Set(other.nodes.map((node) => node.name));
  graph.show(sketch.nodes, sketch.edges, {
    box: () => ({ mood: "" }),
    wire: () => ({ mood: "" }),
    node: (key) => {
      const node = nodes.get(key);
      if (!node) return { mood: "" };
      const note = node.params ? `${node.op}(${node.params})` : node.op;
      if (!names.has(node.name))
        return { mood: "changed", note, badge: node.machine ? "new" : "gone" };
      return { mood: "", note, figure: node.fused ? "fused" : "" };
    },
  });
  return nodes.get(graph.selected);
}
