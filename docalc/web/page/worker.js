// A Web Worker that runs docalc on Pyodide. It posts one message when it is ready, and then one for each request.
// A request of null warms it up.

import { download } from "./download.js";
import { settings } from "./settings.js";

const indexURL = new URL(settings.runtime ?? "", location.href).href;

/** @param {string} name */
async function bytes(name) {
  return new Uint8Array(await (await download(name)).arrayBuffer());
}

/**
 * Many hosts know no type for .mjs, and a browser imports a module only if it comes as JavaScript.
 * @param {string} name
 */
function runtimeModule(name) {
  return import(indexURL + name).catch(
    async () => import(URL.createObjectURL(new Blob([await bytes(indexURL + name)], { type: "text/javascript" }))),
  );
}

/**
 * Rejects if Pyodide's WebAssembly does not load, since Pyodide itself would then wait for ever. Here too, the host
 * may not know the type.
 * @returns {Promise<never>}
 */
function watchWebAssembly() {
  const { instantiateStreaming } = WebAssembly;
  const headers = { "Content-Type": "application/wasm" };
  return new Promise((_, reject) => {
    WebAssembly.instantiateStreaming = (source, imports) => {
      const instance = Promise.resolve(source).then((response) => {
        const isTyped = response.headers.get("Content-Type") === headers["Content-Type"];
        return instantiateStreaming(isTyped ? response : new Response(response.body, { headers }), imports);
      });
      instance.catch(reject);
      return instance;
    };
  });
}

/** @param {Promise<Uint8Array>} customising The text of sitecustomize.py. */
async function loadRuntime(customising) {
  /** @type {(FS: any, paths: {sitePackages: string}) => Promise<void>} */
  const fsInit = async (FS, { sitePackages }) => FS.writeFile(`${sitePackages}/sitecustomize.py`, await customising);
  /** @param {object} given */
  const createPyodideModule = async (given) => (await runtimeModule("pyodide.asm.mjs")).default(given);
  const { loadPyodide } = await runtimeModule("pyodide.mjs");
  try {
    return await Promise.race([watchWebAssembly(), loadPyodide({ indexURL, fsInit, createPyodideModule })]);
  } catch (error) {
    // Pyodide does not say which of its files it could not get.
    for (const name of ["pyodide.asm.wasm", "python_stdlib.zip", "pyodide-lock.json"]) {
      await download(indexURL + name, { method: "HEAD" });
    }
    throw error;
  }
}

/** @returns {Promise<(request: string | null) => string>} */
async function start() {
  const customising = bytes("sitecustomize.txt");
  const [pyodide, own, libraries] = await Promise.all([
    loadRuntime(customising),
    bytes("docalc.zip"),
    bytes("libraries.zip"),
    customising,
  ]);
  pyodide.unpackArchive(own, "zip", { extractDir: "/python" });
  pyodide.FS.writeFile("/python/libraries.zip", libraries);
  pyodide.runPython("import sys; sys.path += ['/python', '/python/libraries.zip']");
  const python = pyodide.pyimport("docalc.web.in_browser");
  return (request) => (request === null ? python.warm_up() : python.answer_in_browser(request));
}

/** @param {any} error Python's has its traceback in its message. */
function lastLine(error) {
  return String(error?.message ?? error)
    .trim()
    .split("\n")
    .pop();
}

/** @param {() => string} work */
function report(work) {
  try {
    postMessage({ reply: work() });
  } catch (error) {
    postMessage({ failure: `docalc failed on this request: ${lastLine(error)}` });
  }
}

start().then(
  (answer) => {
    addEventListener("message", (event) => report(() => answer(event.data)));
    postMessage({});
  },
  (error) => postMessage({ failure: `docalc could not start. ${lastLine(error)}` }),
);
