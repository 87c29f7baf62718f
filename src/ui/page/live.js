// The flow as it runs: its latest status, and how that looks in the graph.

/** @import {Link, NodeStatus, Status} from "./api.js" */
/** @import {Look} from "./graph.js" */
/** @import {Wire} from "./layout.js" */
import { isFault, linkKey, nodeKey } from "./api.js";
import * as format from "./format.js";
import { Rates } from "./rates.js";

const rates = new Rates();

export class Live {
  /** @param {Status} status */
  constructor(status) {
    this.status = status;
    this.nodes = new Map(status.nodes.map((node) => [nodeKey(node), node]));
    this.links = new Map(status.links.map((link) => [linkKey(link), link]));
    this.machines = new Map(status.machines.map((machine) => [machine.name, machine]));
    this.faults = status.stalls.filter(isFault);
    this.stalled = new Map(this.faults.map((it) => [nodeKey({ ...it, name: it.node }), it]));
    this.producers = new Set(status.edges.map((edge) => edge.from));
    /** @type {[string, number][]} */
    const counters = [];
    for (const [key, node] of this.nodes) counters.push([key, this.total(node)]);
    for (const [key, link] of this.links) counters.push([key, link.items], [`${key}B`, link.bytes]);
    rates.record(status.seconds, counters);
  }

  /** What a node has emitted, or a sink has taken. @param {NodeStatus} node */
  total(node) {
    return this.producers.has(node.name) ? node.items_out : node.items_in;
  }

  /** @param {NodeStatus} node */
  rate(node) {
    return node.wait || node.done ? 0 : rates.of(nodeKey(node));
  }

  /** @param {Link} link */
  traffic(link) {
    const rate = (/** @type {string} */ key) => (link.state === "up" ? rates.of(key) : 0);
    return { items: rate(linkKey(link)), bytes: rate(`${linkKey(link)}B`) };
  }

  /** The round trip of a link in words, from whichever end has measured it. @param {Link} link */
  rtt({ from, to }) {
    const measured = (/** @type {string} */ at, /** @type {string} */ peer) =>
      new Map(Object.entries(this.machines.get(at)?.rtt_ms ?? {})).get(peer);
    const ms = measured(from, to) ?? measured(to, from);
    return ms === undefined ? "" : format.rtt(ms);
  }

  /** @param {string} key @returns {Look} */
  node(key) {
    const node = this.nodes.get(key);
    if (!node) return { mood: "" };
    const stall = this.stalled.get(key);
    const [name, most] = Object.entries({
      dropped: node.dropped,
      late: node.late,
      rejected: node.rejected,
    }).reduce((worst, next) => (next[1] > worst[1] ? next : worst));
    const badge = most ? `${format.short(most)} ${name}` : "";
    const flowing = { figure: format.rate(this.rate(node)), note: node.op, badge };
    if (node.done) return { ...flowing, mood: "quiet", figure: "done" };
    if (node.wait?.reason === "machine_down") return { ...flowing, mood: "quiet", figure: "" };
    if (stall) return { ...flowing, mood: "stalled", badge: format.reason(stall.reason) };
    if (!node.wait) return { ...flowing, mood: "flowing" };
    return { ...flowing, mood: "quiet", note: format.reason(node.wait.reason) };
  }

  /** @param {Wire} wire @returns {Look} */
  wire(wire) {
    const [link, producer] = [this.links.get(wire.key), this.nodes.get(wire.from)];
    const isMoving = wire.edge.output === 0 && producer && this.rate(producer) > 0;
    const mood = isMoving ? "flowing" : "";
    if (!link) return { mood };
    if (link.state !== "up")
      return { mood: link.state === "down" ? "down" : "", figure: link.state };
    const { items, bytes } = this.traffic(link);
    // Several links leave a machine too close together for a second line on each.
    const isAlone = this.status.links.every((it) => it === link || it.from !== link.from);
    const usual = isAlone ? this.rtt(link) : "";
    const note = link.dropped ? `${format.short(link.dropped)} dropped` : usual;
    // Some items are always on their way. A backlog is more than a second's worth.
    if (link.backlog > Math.max(items, 10)) {
      return { mood: "backlogged", figure: `${format.short(link.backlog)} waiting`, note };
    }
    return { mood, figure: `${format.size(bytes)}/s`, note };
  }

  /** @param {string} machine @returns {Look} */
  box(machine) {
    const state = this.machines.get(machine)?.state ?? "up";
    return state === "up" ? { mood: "up" } : { mood: "down", note: state };
  }
}
