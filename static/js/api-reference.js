import { csrfToken } from "./api.js";

const root = document.getElementById("api-reference");
const dark = matchMedia("(prefers-color-scheme: dark)");
const followTheme = () => document.documentElement.classList.toggle("dark-mode", dark.matches);
dark.addEventListener("change", followTheme);
followTheme();

window.SwaggerUIBundle({
  domNode: root,
  url: root.dataset.schema,
  // Deep links would put a link inside each button, where a screen reader cannot reach it.
  deepLinking: false,
  validatorUrl: null,
  requestInterceptor(request) {
    request.headers["X-CSRFToken"] = csrfToken();
    return request;
  },
});
