// What the server sends, and how to ask for it.

/**
 * @typedef {{reason: string, on: string | null, seconds: number}} Wait
 * @typedef {{name: string, op: string, machine: string}} Named
 * @typedef {Named & {items_in: number, items_out: number, dropped: number, late: number,
 *   rejected: number, queued: number, held: number, done: boolean, wait: Wait | null}} NodeStatus
 * @typedef {{name: string, from: string, to: string, output: number}} Edge
 * @typedef {{name: string, from: string, to: string, state: string, items: number, bytes: number,
 *   backlog: number, dropped: number}} Link
 * @typedef {{name: string, state: string, version: string, rtt_ms: Record<string, number>}} Machine
 * @typedef {{reason: string, node: string, machine: string, message: string, help: string}} Stall
 * @typedef {{flow: string, epoch: number, seconds: number, error: string | null, nodes: NodeStatus[],
 *   machines: Machine[], links: Link[], edges: Edge[], stalls: Stall[]}} Status
 * @typedef {Named & {params: string, site: string, fragment: number | null, fused: boolean}} Planned
 * @typedef {{nodes: Planned[], edges: Edge[]}} Sketch
 * @typedef {{before: Sketch, after: Sketch,
 *   rewrites: {pass: string, rule: string, nodes: string[]}[]}} Plan
 */

export class Refused extends Error {
  /** @param {number} status @param {string} why */
  constructor(status, why) {
    super(why);
    this.status = status;
  }
}

/** @param {string} token */
export function setToken(token) {
  sessionStorage.setItem("token", token);
}

/** @param {string} path */
export async function get(path) {
  const token = sessionStorage.getItem("token");
  const response = await fetch(path, {
    headers: token ? { authorization: `Bearer ${token}` } : {},
    signal: AbortSignal.timeout(8000),
  });
  if (!response.ok) throw new Refused(response.status, (await response.text()).trim());
  return response;
}

/** The latest items of one of a node's outputs, or with none its view.
 * @param {Named} node @param {number} [output] */
export function look(node, output) {
  const query = new URLSearchParams({ machine: node.machine, node: node.name });
  if (output !== undefined) query.set("output", String(output));
  return get(`look?${query}`);
}

/** Calls `work` for ever, with a pause after each call, while the page can be seen.
 * @param {number} pause @param {() => Promise<void>} work */
export async function repeat(pause, work) {
  for (;;) {
    if (!document.hidden) await work().catch(reportError);
    await new Promise((wake) => setTimeout(wake, pause));
  }
}

/** Copies of a node share its name. @param {{name: string, machine: string}} node */
export const nodeKey = (node) => JSON.stringify([node.machine, node.name]);

/** @param {{name: string, from: string, to: string}} link */
export const linkKey = (link) => JSON.stringify([link.from, link.to, link.name]);

/** @param {Stall} stall */
export const isFault = (stall) => stall.reason !== "no_output";
