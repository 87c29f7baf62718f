// A drawing that fits its frame, and can be dragged and zoomed.

import { button, html, svg } from "./dom.js";

const PADDING = 26;

export class Canvas {
  content = svg("g", {});
  #frame;
  #size = { width: 1, height: 1 };
  /** Unset while the drawing follows the frame's size.
   * @type {{x: number, y: number, zoom: number} | undefined} */
  #chosen;

  /** @param {HTMLElement} frame */
  constructor(frame) {
    this.#frame = frame;
    const drawing = svg("svg", {}, this.content);
    const zoomBy = (/** @type {number} */ factor) => () =>
      this.#zoom(factor, frame.clientWidth / 2, frame.clientHeight / 2);
    const tools = [button("−", zoomBy(0.75)), button("+", zoomBy(4 / 3))];
    frame.append(
      drawing,
      html(
        "div",
        "tools",
        ...tools,
        button("Fit", () => this.fit(this.#size)),
      ),
    );
    new ResizeObserver(() => this.#apply()).observe(frame);
    drawing.addEventListener("pointermove", (event) => {
      if (event.buttons !== 1) return;
      const { x, y, zoom } = this.#view();
      this.#chosen = { x: x + event.movementX, y: y + event.movementY, zoom };
      this.#apply();
    });
    drawing.addEventListener("wheel", (event) => {
      // A plain wheel scrolls the page. A pinch comes as a wheel with the control key.
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      const { left, top } = frame.getBoundingClientRect();
      this.#zoom(Math.exp(-event.deltaY / 400), event.clientX - left, event.clientY - top);
    });
  }

  /** The room that there is for a drawing. */
  room() {
    const { clientWidth: width, clientHeight: height } = this.#frame;
    return { width: Math.max(1, width - 2 * PADDING), height: Math.max(1, height - 2 * PADDING) };
  }

  /** @param {{width: number, height: number}} size */
  fit(size) {
    [this.#size, this.#chosen] = [size, undefined];
    this.#apply();
  }

  /** Brings a point to the middle, large enough to read. @param {{x: number, y: number}} point */
  reveal({ x, y }) {
    if (!this.#chosen && this.#view().zoom >= 0.6) return;
    const { clientWidth: width, clientHeight: height } = this.#frame;
    this.#chosen = { x: width / 2 - x, y: height / 2 - y, zoom: 1 };
    this.#apply();
  }

  #view() {
    const [room, { width, height }] = [this.room(), this.#size];
    const zoom = Math.min(room.width / width, room.height / height, 1.15);
    const [x, y] = [room.width - width * zoom, room.height - height * zoom].map((it) => it / 2);
    return this.#chosen ?? { x: x + PADDING, y: y + PADDING, zoom };
  }

  /** @param {number} factor @param {number} aroundX @param {number} aroundY */
  #zoom(factor, aroundX, aroundY) {
    const { x, y, zoom } = this.#view();
    const by = Math.min(3, Math.max(0.05, zoom * factor)) / zoom;
    const [newX, newY] = [aroundX + (x - aroundX) * by, aroundY + (y - aroundY) * by];
    this.#chosen = { x: newX, y: newY, zoom: zoom * by };
    this.#apply();
  }

  #apply() {
    const { x, y, zoom } = this.#view();
    this.content.setAttribute("transform", `translate(${x} ${y}) scale(${zoom})`);
  }
}
