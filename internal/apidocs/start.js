"use strict";

/** The broker's root as the browser sees it, with any prefix that a proxy adds. */
const root = new URL("..", document.currentScript.src);

/**
 * Makes "Try it out" call that root, where the description says "/".
 * @param {(spec: object) => unknown} update Swagger UI's own action
 * @returns {(spec: object) => unknown}
 */
const withRoot = (update) => (spec) => update({ ...spec, servers: [{ url: root.href.replace(/\/$/, "") }] });

SwaggerUIBundle({
  dom_id: "#api",
  url: new URL("openapi.yaml", root).href,
  validatorUrl: null,
  deepLinking: true,
  displayRequestDuration: true,
  plugins: [() => ({ statePlugins: { spec: { wrapActions: { updateJsonSpec: withRoot } } } })],
});
