import { bindKey } from "../keys.js";
import "../repeats.js";
import { storedAs } from "../stored.js";
import { Choices } from "./choices.js";

const form = document.getElementById("adjudication");

// Kept by what each option says, so that they outlast a reload, a skip and a changed review.
const kept = storedAs("sessionStorage", `adr-picks:${form.dataset.round}`);
const earlier = kept.get() ?? [];
for (const input of form.querySelectorAll(".choice input")) input.checked ||= earlier.includes(input.dataset.option);

const choices = new Choices(form, ({ unpicked }) => {
  kept.set([...form.querySelectorAll(".choice :checked")].map((input) => input.dataset.option));
  document.getElementById("left-to-pick").textContent = unpicked.length ? `${unpicked.length} left to choose` : "All chosen";
});
choices.start();

bindKey([..."123456789"], "Take that option", ({ key, repeat }) => repeat || choices.pick(Number(key)));
bindKey("j", "Next difference", () => choices.step(1));
bindKey("k", "Previous difference", () => choices.step(-1));
document.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.target.closest("a, button, summary, dialog, textarea")) return;
  event.preventDefault();
  if (!event.repeat) document.getElementById("settle").click();
});

// A second request would find the task settled, and leave the queue with a warning.
let isSent = false;
form.addEventListener("submit", (event) => {
  if (isSent) event.preventDefault();
  isSent = true;
  setTimeout(() => (isSent = false), 2000);
});
