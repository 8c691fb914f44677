// Carries drafts over to the task's newest version, and shows what changed on the way.
import { Choices } from "./choices.js";
import { ask, byId } from "./page.js";
import { callOn, persistently } from "./server.js";

const dialog = byId("conflict-dialog");
const form = dialog.querySelector("form");
const choices = new Choices(form);

/** Resolves to one draft that applies to `task`. The server also drops any redacted words. */
export async function carryOver(task, drafts) {
  let all;
  for (const draft of drafts) {
    const isBehind = draft.version !== task.version && !all;
    const edits = await merged(task, { version: draft.version, edits: draft.edits }, isBehind);
    all = all ? await combined(task, all, { ...draft, edits }) : { ...draft, edits };
  }
  return all;
}

async function combined(task, own, other) {
  const joined = (field, gap) => (own[field]?.includes(other[field] ?? "") ? own[field] : [own[field], other[field]].filter(Boolean).join(gap));
  return {
    edits: await merged(task, { version: task.version, edits: own.edits, other: other.edits }),
    reason: joined("reason", " "),
    trial_answer: joined("trial_answer", "\n\n"),
  };
}

/** Asks about any clashes. With `isShown`, the dialog opens even if there are none. */
async function merged(task, sides, isShown = false) {
  const merge = (picks) => persistently("Your edits are kept.", () => callOn(task, "POST", "merge", { ...sides, revision: task.revision, picks }));
  const first = await merge({});
  if (isShown || !first.edits) {
    byId("conflict").innerHTML = first.html;
    choices.start();
    // Escape must not choose for anyone.
    while (!(await ask(dialog)) && choices.unpicked.length);
  }
  return first.edits ?? (await merge(choices.picks)).edits;
}

dialog.addEventListener("keydown", (event) => {
  if (/^[1-9]$/.test(event.key) && !event.repeat) choices.pick(Number(event.key));
  if (event.key === "j" || event.key === "k") choices.step(event.key === "j" ? 1 : -1);
  if (event.key !== "Enter") return;
  event.preventDefault();
  if (!event.repeat) form.requestSubmit(form.querySelector("button"));
});
