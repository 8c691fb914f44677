// A double click, or a key that is held or struck twice, must not also decide what comes next.
// A button takes part by having data-once.
import { storedAs } from "./stored.js";

// Longer than the gap in a double tap, and shorter than anyone's look at an item.
const GLANCE_MS = 350;
const pressed = storedAs("sessionStorage", "adr-pressed");

/** Call it when something new has come under the button that was just pressed. */
export function pause(button) {
  button.ariaDisabled = "true";
  setTimeout(() => (button.ariaDisabled = null), GLANCE_MS);
}

function drop(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

const guarded = () => [...document.querySelectorAll("[data-once]")];

addEventListener("click", (event) => {
  const button = event.target.closest("[data-once]");
  if (button && (event.detail > 1 || button.ariaDisabled)) drop(event);
}, true);

addEventListener("keydown", (event) => {
  const presses = (button) => button.dataset.key === event.key || (button === event.target && event.key === "Enter");
  if (event.repeat && guarded().some(presses)) drop(event);
}, true);

// A form's next item comes on a new page. There, a button with no value waits after any press.
addEventListener("submit", ({ submitter }) => submitter?.matches("[data-once]") && pressed.set(submitter.value));
const last = pressed.get();
pressed.remove();
if (last !== null) guarded().filter(({ value }) => !value || value === last).forEach(pause);
