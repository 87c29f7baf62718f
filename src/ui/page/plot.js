// Draws what `ui::plot` and `ui::gauge` hold.

import { html, svg } from "./dom.js";
import { measure } from "./format.js";

/**
 * @typedef {{unit: string, lines: [string, [ms: number, last: number, least: number, most: number][]][]}} Plot
 * @typedef {{unit: string, min: number, max: number, value: number | null}} Gauge
 */

const [HEIGHT, LEFT, TOP, BOTTOM] = [190, 44, 8, 170];

/** Round values from `low` to `high`. @param {number} low @param {number} high */
function ticksOf(low, high) {
  const rough = high / 5 - low / 5;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  const ticks = Array.from({ length: 6 }, (_, at) => (Math.ceil(low / step) + at) * step + 0);
  return ticks.filter((tick) => tick <= high);
}

/** @param {Plot} plot @param {number} width */
export function drawPlot({ unit, lines }, width) {
  const all = lines.flatMap(([, points]) => points);
  if (!all.length) return [];
  const column = (/** @type {number} */ at) => all.map((point) => point[at]);
  const [start, end] = [Math.min(...column(0)), Math.max(...column(0))];
  const [least, most] = [Math.min(...column(2)), Math.max(...column(3))];
  const margin = Math.max(most / 20 - least / 20, Math.abs(most) / 1000) || 1;
  const [low, high] = [least - margin, most + margin];
  const ticks = ticksOf(low, high);
  const x = (/** @type {number} */ ms) =>
    width - 2 - ((end - ms) / (end - start || 1)) * (width - 2 - LEFT);
  const y = (/** @type {number} */ value) =>
    BOTTOM - ((value - low) / (high - low)) * (BOTTOM - TOP);
  const grid = ticks.flatMap((tick) => [
    svg("path", { class: "grid", d: `M${LEFT} ${y(tick)}H${width}` }),
    svg("text", { class: "end", x: LEFT - 6, y: y(tick) + 3 }, measure(tick)),
  ]);
  const clock = (/** @type {number} */ ms) => new Date(ms).toLocaleTimeString("en-GB");
  const times = [
    svg("text", { x: LEFT, y: HEIGHT - 4 }, clock(start)),
    svg("text", { class: "end", x: width, y: HEIGHT - 4 }, clock(end)),
  ];
  const paths = lines.map(([, points], at) => {
    const through = (/** @type {number} */ of) => points.map((it) => `${x(it[0])} ${y(it[of])}`);
    const band = svg("path", { class: "band", d: `M${[...through(2), ...through(3).reverse()]}z` });
    return svg(
      "g",
      { class: `series-${at}` },
      band,
      svg("path", { class: "trace", d: `M${through(1)}h0` }),
    );
  });
  const legend = lines.map(([name, points], at) => {
    const latest = html("b", "", ` ${measure(points[points.length - 1][1])} ${unit}`);
    return html("span", "", html("i", `series-${at}`), name, latest);
  });
  const chart = svg(
    "svg",
    { class: "plot", viewBox: `0 0 ${width} ${HEIGHT}` },
    ...grid,
    ...times,
    ...paths,
  );
  return [chart, html("div", "legend", ...legend)];
}

/** @param {Gauge} gauge */
export function drawGauge({ unit, min, max, value }) {
  const share = value === null ? 0 : Math.min(1, Math.max(0, (value - min) / (max - min)));
  const arc = { d: "M30 105a70 70 0 0 1 140 0", pathLength: 1 };
  const dial = svg(
    "svg",
    { class: "gauge", viewBox: "0 0 200 135" },
    svg("path", { ...arc, class: "track" }),
    share > 0 && svg("path", { ...arc, class: "level", "stroke-dasharray": `${share} 2` }),
    svg(
      "text",
      { class: "value", x: 100, y: 100 },
      value === null ? "unknown" : `${measure(value)} ${unit}`,
    ),
    svg("text", { x: 30, y: 128 }, measure(min)),
    svg("text", { x: 170, y: 128 }, measure(max)),
  );
  return [dial];
}
