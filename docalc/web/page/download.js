// The files that the static site fetches as it runs.

/**
 * As `fetch`, but any failure has a message for the visitor.
 * @param {string} name
 * @param {RequestInit} [options]
 */
export async function download(name, options) {
  const address = new URL(name, location.href);
  const response = await fetch(address, options).catch((error) => {
    throw options?.signal?.aborted ? error : new Error(`Cannot fetch ${address}. Check your connection, and reload.`);
  });
  if (!response.ok) throw new Error(`The host does not serve ${address} (error ${response.status}).`);
  return response;
}
