// How the page reaches docalc.

import { download } from "./download.js";
import { Pool } from "./pool.js";
import { settings } from "./settings.js";

/** Whether `docalc web` answers. Otherwise docalc runs in the browser. */
export const local = settings.runtime === null;

const KEY = "docalc-key";
const printedKey = local ? takeKey() : null;
const pool = local ? null : new Pool();

/**
 * Settles once requests can be answered. They may be made before that, and report any failure to start.
 * @type {Promise<void>}
 */
export const ready = pool?.ready ?? Promise.resolve();

/**
 * The text of `docalc web --graph`, on the visit that the command opened, and otherwise null.
 * @type {Promise<string | null>}
 */
export const openingGraph = printedKey ? post("graph", "").catch(() => null) : Promise.resolve(null);

/**
 * docalc's answer to a request. Requests may overlap. An abort stops the work, and rejects with an AbortError.
 * Any other rejection has a message for the user.
 * @param {{action?: string, files?: File[]}} request With files, it is for an estimate.
 * @param {AbortSignal} [signal]
 * @returns {Promise<any>}
 */
export async function ask({ files, ...request }, signal) {
  if (files) return estimate(request, files, signal);
  // The build has worked out the first screen, which thus need not wait for Python.
  if (pool && request.action === "gallery") return (await download("gallery.json", { signal })).json();
  const text = JSON.stringify(request);
  requireSize(new Blob([text]), settings.requestBytes, "a request");
  return pool ? JSON.parse(await pool.run(text, signal)) : post("answer", text, signal);
}

/**
 * Only `docalc web` gives estimates.
 * @param {object} request
 * @param {File[]} files
 * @param {AbortSignal} [signal]
 * @returns {Promise<any>}
 */
async function estimate(request, files, signal) {
  const parts = [new Blob([JSON.stringify({ ...request, names: files.map((file) => file.name) })]), ...files];
  requireSize(parts[0], settings.requestBytes, "a request");
  requireSize(new Blob(files), settings.uploadBytes, "the data");
  for (const file of files) {
    const unreadable = new Error(`Cannot read ${file.name}. If it has changed, choose it again.`);
    await file
      .slice(0, 1)
      .arrayBuffer()
      .catch(() => Promise.reject(unreadable));
  }
  return post("estimate", new Blob(parts), signal, { "Docalc-Sizes": parts.map((part) => part.size).join() });
}

/** Move the server's key from the address to this origin's storage, so that no shared link holds it. */
function takeKey() {
  const key = new URLSearchParams(location.search).get("key");
  if (key === null) return null;
  storage()?.setItem(KEY, key);
  history.replaceState(history.state, "", location.pathname + location.hash);
  return key;
}

/** A browser that blocks cookies refuses this too. The key then lasts until a reload. */
function storage() {
  try {
    return localStorage;
  } catch {
    return null;
  }
}

/**
 * @param {Blob} content
 * @param {number} most
 * @param {string} what
 */
function requireSize(content, most, what) {
  if (content.size > most) throw new Error(`Too many bytes in ${what}: the limit is ${most.toLocaleString("en")}.`);
}

/**
 * @param {string} path
 * @param {BodyInit} body
 * @param {AbortSignal} [signal]
 * @param {Record<string, string>} [headers]
 */
async function post(path, body, signal, headers = {}) {
  headers["Docalc-Key"] = storage()?.getItem(KEY) ?? printedKey ?? "";
  const response = await fetch(path, { method: "POST", headers, body, signal }).catch((error) => {
    throw signal?.aborted ? error : new Error("docalc web does not answer. Start it again, and nothing here is lost.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}
