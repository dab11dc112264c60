// Requests to docalc. On each channel, only the latest one counts.

import { ask } from "./engine.js";

// Stopping a request costs a new Python, so one that is superseded gets so many milliseconds to end by itself.
const PATIENCE = 1000;

/** @typedef {{message: string, field: string | null, span: [number, number] | null}} Fault */
/** @typedef {{stop: AbortController, started: number, ended: Promise<any>, before?: Job}} Job */

/** @type {Map<string, Job>} */
const jobs = new Map();

/**
 * The reply, or null if the request was cancelled. A failure to reach docalc comes as an error like any other.
 * @param {object} request
 * @param {AbortSignal} [signal]
 * @returns {Promise<any>}
 */
export async function send(request, signal) {
  try {
    return await ask(request, signal);
  } catch (error) {
    return signal?.aborted
      ? null
      : { error: { message: /** @type {Error} */ (error).message, field: null, span: null } };
  }
}

/**
 * As `send`, but also null once a later request has come on the same channel.
 * @param {string} channel
 * @param {object} request
 * @returns {Promise<any>}
 */
export function latest(channel, request) {
  /** @type {Job} */
  const job = { stop: new AbortController(), started: Date.now(), ended: Promise.resolve(), before: jobs.get(channel) };
  jobs.set(channel, job);
  job.ended = run(channel, job, request);
  return job.ended;
}

/**
 * @param {string} channel
 * @param {Job} job
 * @param {object} request
 */
async function run(channel, job, request) {
  const { before } = job;
  if (before) {
    const timer = setTimeout(() => before.stop.abort(), before.started + PATIENCE - Date.now());
    await before.ended;
    clearTimeout(timer);
    job.before = undefined;
  }
  if (jobs.get(channel) !== job) return null;
  job.started = Date.now();
  const reply = job.stop.signal.aborted ? null : await send(request, job.stop.signal);
  if (jobs.get(channel) !== job) return null;
  jobs.delete(channel);
  return reply;
}

/** @param {string} channel */
export function cancel(channel) {
  for (let job = jobs.get(channel); job; job = job.before) job.stop.abort();
}

/** @param {string} channel */
export function isBusy(channel) {
  return jobs.has(channel);
}
