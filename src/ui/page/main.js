// Follows the status, and shows the tab that is chosen.

/** @import {Stall} from "./api.js" */
import { get, isFault, nodeKey, Refused, repeat, setToken } from "./api.js";
import { Details } from "./details.js";
import { byId, html, sentence, update } from "./dom.js";
import { span } from "./format.js";
import { Graph } from "./graph.js";
import { MANY_NODES } from "./layout.js";
import { Live } from "./live.js";
import { PlanPage } from "./plan.js";
import { showTables } from "./tables.js";
import { Views } from "./views.js";

const TABS = ["live", "tables", "plan"];

/** @type {Live | undefined} */
let live;
const graph = new Graph(byId("graph"), show);
const details = new Details(byId("details"), graph);
const views = new Views(byId("views"));
const plan = new PlanPage();

const tab = () => TABS.find((name) => location.hash === `#${name}`) ?? "live";

/** @param {string} mood @param {string} words */
function showHealth(mood, words) {
  byId("health").className = `pill ${mood}`;
  update(byId("health"), words);
}

/** @param {Stall} stall */
function stallRow(stall) {
  const parts = [...sentence(stall.message), html("span", "help", ...sentence(stall.help))];
  const row = html("li", isFault(stall) ? "fault" : "", ...parts);
  row.addEventListener("click", () => {
    location.hash = "live";
    graph.reveal(nodeKey({ name: stall.node, machine: stall.machine }));
  });
  return row;
}

function show() {
  for (const name of TABS) {
    byId(`tab-${name}`).hidden = !live || name !== tab();
    document.querySelector(`nav [href="#${name}"]`)?.classList.toggle("current", name === tab());
  }
  if (!live) return;
  const { flow, epoch, seconds, error, machines, nodes, edges, stalls } = live.status;
  const up = machines.filter((machine) => machine.state === "up").length;
  document.title = `${flow} · Rhea`;
  update(byId("flow"), flow);
  const summary = `${up} of ${machines.length} machines up · ${nodes.length} nodes · ${span(seconds)}`;
  update(byId("summary"), summary);
  const faults = live.faults.length;
  if (error) showHealth("bad", "failed");
  else if (!epoch) showHealth("warn", "no plan yet");
  else if (faults) showHealth("bad", faults === 1 ? "1 stall" : `${faults} stalls`);
  else showHealth("good", "running");
  // An open window is ordinary, so it is worth a line only when nothing at all comes out.
  const isSilent = nodes.every((node) => node.wait || node.done || live?.producers.has(node.name));
  const failure = error && html("li", "fault", ...sentence(error));
  update(byId("stalls"), failure, ...(isSilent ? stalls : live.faults).map(stallRow));
  if (tab() === "live") {
    views.show(live);
    byId("tab-live").classList.toggle("large", nodes.length > MANY_NODES);
    byId("tab-live").classList.toggle("picked", graph.selected !== "");
    graph.show(nodes, edges, live);
    details.show(live);
  }
  if (tab() === "tables") showTables(byId("tab-tables"), live);
}

async function refresh() {
  let status;
  try {
    status = await (await get("status")).json();
  } catch (fault) {
    const isLocked = fault instanceof Refused && fault.status === 401;
    byId("login").hidden = !isLocked;
    document.body.classList.add("stale");
    return showHealth("warn", isLocked ? "locked" : "no answer: ended or out of reach");
  }
  byId("login").hidden = true;
  document.body.classList.remove("stale");
  live = new Live(status);
  show();
  if (tab() === "plan" && status.epoch) await plan.refresh(status.epoch);
}

byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  const field = /** @type {HTMLInputElement} */ (byId("token"));
  setToken(field.value);
  field.value = "";
  void refresh();
});
addEventListener("hashchange", refresh);
addEventListener("keydown", (event) => event.key === "Escape" && graph.select(""));
void repeat(1000, refresh);
void repeat(500, () => details.peek());
void repeat(50, () => views.refresh());
