// Asks why a task is excluded. A number alone stands for one of the usual reasons.
import { ask, byId } from "./page.js";

const dialog = byId("exclude-dialog");
const field = byId("reason");
const usual = [...dialog.querySelectorAll(".reasons button")];

const numbered = () => (/^\d$/.test(field.value.trim()) ? usual[Number(field.value) - 1] : undefined);

function showNumbered() {
  for (const button of usual) button.ariaCurrent = button === numbered() ? "true" : null;
}

/** Resolves to the reason, or to null if the reviewer thought better of it. */
export async function askForReason() {
  field.setCustomValidity("");
  showNumbered();
  const asked = ask(dialog);
  field.select();
  return (await asked) ? (numbered()?.value ?? field.value.trim()) : null;
}

field.addEventListener("input", () => {
  field.setCustomValidity("");
  showNumbered();
});
// The key that opened the dialog, if still held, would type over a reason from a draft.
field.addEventListener("keydown", (event) => event.repeat && event.key === "x" && event.preventDefault());
dialog.addEventListener("submit", (event) => {
  if (event.submitter?.value !== "go" || field.value.trim()) return;
  event.preventDefault();
  field.setCustomValidity("Say why the task is excluded.");
  field.reportValidity();
});
for (const button of usual) {
  button.addEventListener("click", () => {
    field.value = button.value;
    dialog.close("go");
  });
}
