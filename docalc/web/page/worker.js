// A Web Worker that runs docalc on Pyodide. It posts one message when it is ready, and then one for each request.
// A request of null warms it up.

import { settings } from "./settings.js";

/** @param {string} name */
async function download(name) {
  const response = await fetch(name);
  if (!response.ok) throw new Error(`${response.url} is missing`);
  return new Uint8Array(await response.arrayBuffer());
}

/** @returns {Promise<(request: string | null) => string>} */
async function start() {
  const indexURL = new URL(settings.runtime ?? "", location.href).href;
  const customising = download("sitecustomize.txt");
  /** @type {(FS: any, paths: {sitePackages: string}) => Promise<void>} */
  const fsInit = async (FS, { sitePackages }) => FS.writeFile(`${sitePackages}/sitecustomize.py`, await customising);
  const [pyodide, own, libraries] = await Promise.all([
    import(`${indexURL}pyodide.mjs`).then((module) => module.loadPyodide({ indexURL, fsInit })),
    download("docalc.zip"),
    download("libraries.zip"),
    customising,
  ]);
  pyodide.unpackArchive(own, "zip", { extractDir: "/python" });
  pyodide.FS.writeFile("/python/libraries.zip", libraries);
  pyodide.runPython("import sys; sys.path += ['/python', '/python/libraries.zip']");
  const python = pyodide.pyimport("docalc.web.in_browser");
  return (request) => (request === null ? python.warm_up() : python.answer_in_browser(request));
}

/** @param {() => string} work */
function report(work) {
  try {
    postMessage({ reply: work() });
  } catch (error) {
    postMessage({ failure: `docalc failed on this request: ${String(error).trim().split("\n").pop()}` });
  }
}

start().then(
  (answer) => {
    addEventListener("message", (event) => report(() => answer(event.data)));
    postMessage({});
  },
  (error) => postMessage({ failure: `docalc could not start in this browser: ${error}` }),
);
