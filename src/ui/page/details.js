// The panel beside the graph: the machines, or else what is selected and a peek at its items.

/** @import {Link, Machine, Named, NodeStatus} from "./api.js" */
/** @import {Child} from "./dom.js" */
/** @import {Graph} from "./graph.js" */
/** @import {Live} from "./live.js" */
import { look, Refused } from "./api.js";
import { button, html, pill, update } from "./dom.js";
import * as format from "./format.js";

/** @param {Record<string, Child>} facts */
export function list(facts) {
  const known = Object.entries(facts).filter(([, value]) => value);
  return html(
    "dl",
    "",
    ...known.flatMap(([name, it]) => [html("dt", "", name), html("dd", "", it)]),
  );
}

/** @param {Machine} machine */
function machineRow({ name, state, version, rtt_ms }) {
  const trips = Object.entries(state === "up" ? rtt_ms : {}).slice(0, 4);
  const notes = trips.map(([peer, ms]) => html("div", "faint", `${format.rtt(ms)} to ${peer}`));
  const title = html(
    "div",
    "row",
    html("b", "", name),
    html("span", "faint", version),
    pill(state),
  );
  return html("div", "entry", title, ...notes);
}

/** @param {Live} live @param {NodeStatus} node */
function nodeFacts(live, node) {
  return list({
    Operator: node.op,
    Machine: node.machine,
    State: node.done ? "done" : node.wait ? format.wait(node.wait) : "running",
    Rate: format.rate(live.rate(node)),
    "In, out": `${format.count(node.items_in)} → ${format.count(node.items_out)}`,
    Queued: format.count(node.queued),
    Held: format.count(node.held),
    Dropped: format.count(node.dropped),
    Late: format.count(node.late),
    Rejected: format.count(node.rejected),
  });
}

/** @param {Live} live @param {Link} link */
function linkFacts(live, link) {
  const { items, bytes } = live.traffic(link);
  return list({
    Link: `${link.from} → ${link.to}`,
    State: pill(link.state),
    RTT: live.rtt(link),
    Rate: `${format.rate(items)}, ${format.size(bytes)}/s`,
    Carried: `${format.count(link.items)}, ${format.size(link.bytes)}`,
    Backlog: format.count(link.backlog),
    Dropped: format.count(link.dropped),
  });
}

export class Details {
  #graph;
  #panel;
  #facts = html("div", "");
  #items = html("ol", "peek");
  /** @type {{node: Named, output: number} | undefined} */
  #tapped;
  #shown = "";

  /** @param {HTMLElement} panel @param {Graph} graph */
  constructor(panel, graph) {
    this.#panel = panel;
    this.#graph = graph;
    panel.append(this.#facts, this.#items);
  }

  /** @param {Live} live */
  show(live) {
    const { selected, wires } = this.#graph;
    if (selected !== this.#shown) this.#items.replaceChildren();
    this.#shown = selected;
    const node = live.nodes.get(selected);
    const near = (/** @type {"key" | "from" | "to"} */ end) =>
      wires.find((it) => it[end] === selected);
    const wire = near("key") ?? near("from") ?? near("to");
    this.#tapped = wire && { node: wire.producer, output: wire.edge.output };
    if (!wire) {
      const machines = live.status.machines.toSorted(
        (a, b) => +(a.state === "up") - +(b.state === "up"),
      );
      const hint = html("p", "faint", "Select a node or an edge to see its items.");
      return update(this.#facts, html("h2", "", "Machines"), ...machines.map(machineRow), hint);
    }
    const [link, producer] = [live.links.get(selected), live.nodes.get(wire.from)];
    const close = button("Close", () => this.#graph.select(""));
    const title = node?.name ?? `${wire.producer.name} → ${wire.consumer.name}`;
    const traffic = list({
      Rate: producer && wire.edge.output === 0 && format.rate(live.rate(producer)),
      Queued: format.count(live.nodes.get(wire.to)?.queued ?? 0),
    });
    const facts = node ? nodeFacts(live, node) : link ? linkFacts(live, link) : traffic;
    const heading = html("div", "row", html("h3", "", title), close);
    update(this.#facts, heading, facts, html("h2", "", "A sample of its items, newest first"));
  }

  /** Fetches the items of what is selected. Nothing is sampled unless this keeps asking. */
  async peek() {
    const asked = this.#shown;
    if (!this.#tapped || !this.#panel.checkVisibility()) return;
    let rows;
    try {
      /** @type {string[]} */
      const items = await (await look(this.#tapped.node, this.#tapped.output)).json();
      rows = items.toReversed().map((item) => html("li", "", item));
      if (!rows.length) rows = [html("li", "faint", "Waiting for the next item")];
    } catch (fault) {
      rows = [html("li", "faint", fault instanceof Refused ? fault.message : "no answer")];
    }
    if (asked === this.#shown) update(this.#items, ...rows);
  }
}
