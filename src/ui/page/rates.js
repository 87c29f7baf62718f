// Rates, from how counters have risen lately.

/** Other machines report about once a second, so a shorter span would flicker. */
const SPAN_SECONDS = 5;

export class Rates {
  /** For each counter, when it was seen to change and to what. @type {Map<string, number[][]>} */
  #changes = new Map();
  #now = 0;

  /** @param {number} now @param {[string, number][]} counters */
  record(now, counters) {
    const earlier = now < this.#now ? new Map() : this.#changes;
    this.#changes = new Map();
    this.#now = now;
    for (const [key, value] of counters) {
      /** @type {number[][]} */
      let changes = earlier.get(key) ?? [];
      const last = changes.at(-1)?.[1];
      // A counter falls when its machine restarts.
      if (value < (last ?? 0)) changes = [];
      if (value !== last) changes.push([now, value]);
      while (changes.length > 2 && changes[1][0] <= now - SPAN_SECONDS) changes.shift();
      this.#changes.set(key, changes);
    }
  }

  /** @param {string} key */
  of(key) {
    const changes = this.#changes.get(key) ?? [];
    if (changes.length < 2) return 0;
    const [[start, first], [end, last]] = [changes[0], changes[changes.length - 1]];
    const quiet = this.#now - end;
    if (quiet > SPAN_SECONDS || end === start) return 0;
    return (last - first) / Math.max(end - start, quiet);
  }
}
