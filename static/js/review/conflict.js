// Carries a draft over to the task's newest version, and shows what changed on the way.
import { Choices } from "./choices.js";
import { ask, byId } from "./page.js";
import { callOn, persistently } from "./server.js";

const dialog = byId("conflict-dialog");
const form = dialog.querySelector("form");
const choices = new Choices(form);

/** Resolves to the draft as it applies to `task`. The server also drops any redacted words. */
export async function carryOver(task, draft) {
  const merge = (picks) => {
    const body = { version: draft.version, edits: draft.edits, revision: task.revision, picks };
    return persistently("Your edits are kept.", () => callOn(task, "POST", "merge", body));
  };
  const first = await merge({});
  if (draft.version !== task.version) {
    byId("conflict").innerHTML = first.html;
    choices.start();
    // Escape must not choose for anyone.
    while (!(await ask(dialog)) && choices.unpicked.length);
  }
  return { ...draft, edits: first.edits ?? (await merge(choices.picks)).edits };
}

dialog.addEventListener("keydown", (event) => {
  if (/^[1-9]$/.test(event.key)) choices.pick(Number(event.key));
  if (event.key === "j" || event.key === "k") choices.step(event.key === "j" ? 1 : -1);
  if (event.key !== "Enter") return;
  event.preventDefault();
  form.requestSubmit(form.querySelector("button"));
});
