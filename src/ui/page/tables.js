// Every counter, in tables.

/** @import {Child} from "./dom.js" */
/** @import {Live} from "./live.js" */
import { html, pill, update } from "./dom.js";
import * as format from "./format.js";

/** @param {number} value */
const number = (value) => html("span", value ? "" : "faint", format.count(value));
/** @param {number} value */
const loss = (value) => html("span", value ? "loss" : "faint", format.count(value));

/** @param {string} title @param {Record<string, Child>[]} rows whose first three columns are words */
function table(title, rows) {
  if (!rows.length) return null;
  const row = (/** @type {"th" | "td"} */ tag, /** @type {Child[]} */ cells) =>
    html("tr", "", ...cells.map((cell, at) => html(tag, at < 3 ? "" : "number", cell)));
  const body = rows.map((cells) => row("td", Object.values(cells)));
  const grid = html("table", "", row("th", Object.keys(rows[0])), ...body);
  return html("div", "card sheet", html("h2", "", title), grid);
}

/** @param {HTMLElement} page @param {Live} live */
export function showTables(page, live) {
  const links = live.status.links.map((link) => ({
    Link: link.name,
    Machines: `${link.from} → ${link.to}`,
    State: pill(link.state),
    RTT: live.rtt(link),
    Rate: format.rate(live.traffic(link).items),
    Items: number(link.items),
    Bytes: format.size(link.bytes),
    Backlog: number(link.backlog),
    Dropped: loss(link.dropped),
  }));
  const nodes = live.status.nodes.map((node) => ({
    Node: node.name,
    Machine: node.machine,
    State: node.done ? "done" : node.wait ? format.wait(node.wait) : "running",
    Rate: format.rate(live.rate(node)),
    In: number(node.items_in),
    Out: number(node.items_out),
    Queued: number(node.queued),
    Held: number(node.held),
    Dropped: loss(node.dropped),
    Late: loss(node.late),
    Rejected: loss(node.rejected),
  }));
  const trips = live.status.machines.flatMap(({ name, state, rtt_ms }) =>
    Object.entries(rtt_ms).map(([To, ms]) => ({
      From: name,
      To,
      State: pill(state),
      RTT: format.rtt(ms),
    })),
  );
  update(page, table("Links", links), table("Nodes", nodes), table("Round trips", trips));
}
