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
  showNumbered();
  const asked = ask(dialog);
  field.select();
  return (await asked) ? (numbered()?.value ?? field.value.trim()) : null;
}

field.addEventListener("input", showNumbered);
for (const button of usual) {
  button.addEventListener("click", () => {
    field.value = button.value;
    dialog.close("go");
  });
}
