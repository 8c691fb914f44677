// A task's page: marking what is flagged, dismissing flags and redacting.
import { api } from "../api.js";
import { mark, passageFinder } from "../highlight.js";

const dialog = document.getElementById("redaction");
const form = dialog.querySelector("form");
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

for (const button of document.querySelectorAll("[data-redact]")) {
  // Pressing a button would clear the selection before the click.
  button.addEventListener("mousedown", (event) => event.preventDefault());
  button.addEventListener("click", () => {
    form.elements.extra.value = getSelection().toString().trim();
    dialog.showModal();
  });
}

form.addEventListener("submit", (event) => {
  if (event.submitter.formMethod === "dialog") return;
  event.preventDefault();
  send(form.querySelector("[role=alert]"), "POST", form.action, {
    task: form.dataset.task,
    extra: form.elements.extra.value.split("\n"),
    marked: form.elements.marked?.checked ?? false,
  });
});
