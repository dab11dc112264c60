/** docalc writes settings.js as it serves or builds the page. */
export const settings: {
  /** The address of Pyodide's folder, or null where `docalc web` answers. */
  runtime: string | null;
  requestBytes: number;
  uploadBytes: number;
};
