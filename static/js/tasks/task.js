// A task's page: marking what is flagged, and dismissing flags.
import { api } from "../api.js";
import { mark, passageFinder } from "../highlight.js";

const marks = JSON.parse(document.getElementById("marks").textContent);
const finders = [...document.querySelectorAll("[data-marked]")].map(passageFinder);
mark("selected", finders.flatMap((find) => marks.flatMap(find)));

async function send(problem, ...request) {
  try {
    await api(...request);
    location.reload();
  } catch (error) {
    Object.assign(problem, { hidden: false, textContent: error.message });
  }
}

for (const button of document.querySelectorAll("[data-dismissal]")) {
  const problem = document.getElementById("flag-problem");
  button.addEventListener("click", () => send(problem, button.value, button.dataset.dismissal));
}
