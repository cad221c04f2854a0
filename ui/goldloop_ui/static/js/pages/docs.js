import { API } from "../api.js";

// With no validator, the page reaches no other site.
window.SwaggerUIBundle({
  url: `${API}/openapi.json`,
  dom_id: "#swagger",
  validatorUrl: null,
  docExpansion: "none",
  defaultModelsExpandDepth: -1,
});
