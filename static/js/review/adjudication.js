import { bindKey } from "../keys.js";
import { Choices } from "./choices.js";

const form = document.getElementById("adjudication");
const revision = form.elements.revision.value;

// The picks are kept with the page's history entry, where they outlast a reload.
const earlier = history.state?.revision === revision ? history.state.picks : {};
const choices = new Choices(form, ({ picks, unpicked }) => {
  history.replaceState({ revision, picks }, "");
  document.getElementById("left-to-pick").textContent = unpicked.length ? `${unpicked.length} left to choose` : "All chosen";
});
choices.start(earlier);

bindKey([..."123456789"], "Take that option", ({ key }) => choices.pick(Number(key)));
bindKey("j", "Next difference", () => choices.step(1));
bindKey("k", "Previous difference", () => choices.step(-1));
document.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.repeat || event.target.closest("a, button, summary, dialog")) return;
  event.preventDefault();
  form.requestSubmit();
});
