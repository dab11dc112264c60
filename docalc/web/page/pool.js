// The Web Workers of the static site. Without special headers from the host, the one way to stop a search is to end
// its worker. A new one takes seconds to start, so a warm spare stands by.

const MOST_WORKERS = 4;
// A request that has run for so long is slow. Most of those that typing cancels end sooner, and keep their worker.
const SLOW_MS = 700;

/**
 * @typedef {{text: string, signal?: AbortSignal, resolve(reply: string): void, reject(error: unknown): void}} Job
 * @typedef {{worker: Worker, state: "starting" | "warming" | "ready", job?: Job, slow?: boolean, timer?: number}} Slot
 */

export class Pool {
  /** @type {Set<Slot>} */
  #slots = new Set();
  /** @type {Set<Job>} */
  #waiting = new Set();
  #wanted = 1; // the spare waits for the first answer, so as not to slow it down
  #started = () => {};

  constructor() {
    /** @type {Promise<void>} Settles when the first worker has started, or has failed to. */
    this.ready = new Promise((resolve) => {
      this.#started = resolve;
    });
    this.#update();
  }

  /**
   * The reply to a request, both as JSON.
   * @param {string} text
   * @param {AbortSignal} [signal]
   * @returns {Promise<string>}
   */
  run(text, signal) {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const job = { text, signal, resolve, reject };
      signal?.addEventListener("abort", () => {
        this.#waiting.delete(job);
        reject(signal.reason);
        this.#update();
      });
      this.#waiting.add(job);
      this.#update();
    });
  }

  /** End the slow work that nobody waits for, hand out the waiting jobs, and start the workers that are lacking. */
  #update() {
    for (const slot of this.#slots) {
      const [next] = this.#waiting;
      if (slot.slow && slot.job?.signal?.aborted) this.#end(slot);
      else if (next && slot.state === "ready" && !slot.job) this.#assign(slot, next);
    }
    const slow = [...this.#slots].filter((slot) => slot.slow).length;
    while (this.#slots.size < Math.min(slow + this.#wanted, MOST_WORKERS)) this.#start();
  }

  #start() {
    /** @type {Slot} */
    const slot = { worker: new Worker(new URL("worker.js", import.meta.url), { type: "module" }), state: "starting" };
    slot.worker.onmessage = ({ data }) =>
      data.failure ? this.#fail(slot, data.failure) : this.#free(slot, data.reply);
    slot.worker.onerror = () => this.#fail(slot, "docalc could not run in this browser.");
    this.#slots.add(slot);
  }

  /**
   * @param {Slot} slot
   * @param {Job} job
   */
  #assign(slot, job) {
    this.#waiting.delete(job);
    slot.job = job;
    slot.timer = setTimeout(() => {
      slot.slow = true;
      this.#update();
    }, SLOW_MS);
    slot.worker.postMessage(job.text);
  }

  /**
   * @param {Slot} slot
   * @param {string} reply
   */
  #free(slot, reply) {
    clearTimeout(slot.timer);
    this.#started();
    if (slot.state === "starting" && !this.#waiting.size) {
      slot.state = "warming";
      return slot.worker.postMessage(null);
    }
    if (slot.job) this.#wanted = 2;
    slot.job?.resolve(reply);
    Object.assign(slot, { state: "ready", slow: false, job: undefined });
    this.#update();
  }

  /**
   * A worker that has failed may be in any state, so it is replaced. One that cannot start waits for the next request.
   * @param {Slot} slot
   * @param {string} message
   */
  #fail(slot, message) {
    this.#end(slot);
    slot.job?.reject(new Error(message));
    this.#started();
    if (slot.state === "ready") this.#update();
    else if (!this.#slots.size) {
      for (const job of this.#waiting) job.reject(new Error(message));
      this.#waiting.clear();
    }
  }

  /** @param {Slot} slot */
  #end(slot) {
    clearTimeout(slot.timer);
    slot.worker.terminate();
    this.#slots.delete(slot);
  }
}
