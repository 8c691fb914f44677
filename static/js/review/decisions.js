// Include, exclude, reject, skip and undo.
import { pause } from "../repeats.js";
import * as drafts from "./drafts.js";
import * as editor from "./editor.js";
import { askForReason } from "./exclusion.js";
import { byId, say, showProblem, stored } from "./page.js";
import * as queue from "./queue.js";
import { callOn, isStale, persistently } from "./server.js";
import { act, advance, fetchTask, open, reload } from "./session.js";

const UNDOS_KEPT = 50;
const DONE = { include: "Included", exclude: "Excluded", reject: "Rejected the change to", skip: "Skipped" };
const OUTCOMES = { settled: "", waiting: " It waits for a second opinion.", disputed: " The reviews differ, so it goes to adjudication." };

const history = stored("sessionStorage", "done");
let done = history.get() ?? [];
let isSending = false;

function remember(actions) {
  done = actions.slice(-UNDOS_KEPT);
  history.set(done);
}

function named({ question }) {
  const letters = [...question.trim()];
  return `“${letters.slice(0, 50).join("")}${letters.length > 50 ? "…" : ""}”`;
}

async function send(what, attempt) {
  isSending = true;
  try {
    await queue.leaseSettled();
    return await persistently(what, () => drafts.afterDrafts(attempt), { canStop: true });
  } finally {
    isSending = false;
  }
}

export const decide = act(async (decision) => {
  const { task } = editor;
  const fault = decision !== "exclude" && editor.fault();
  if (fault) return showProblem(fault);
  const reason = decision === "exclude" ? await askForReason() : "";
  if (reason === null) return;
  const body = { decision, reason, edits: editor.isEdited() ? editor.edits() : null, revision: task.revision, ...drafts.originOf(task) };
  let reply;
  try {
    reply = await send("Your decision has not been sent yet.", () => callOn(task, "POST", "decision", body));
  } catch (error) {
    if (!isStale(error)) throw error;
    await reload();
    return showProblem(`Your decision was not recorded. ${error.message}`);
  }
  drafts.forget(task);
  // Nothing typed is left to keep, or leaving the page would save it as a draft again.
  task.my_review = body;
  const isHeldBack = reply.status === "included" && task.flags.some((flag) => flag.kind === "personal_data" && !flag.dismissed_at);
  const remarks = [OUTCOMES[reply.outcome], isHeldBack && " An open personal-data flag keeps it out of releases.", reply.has_draft && " Your unfinished edits stay in your drafts."];
  say(`${DONE[decision]} ${named(task)}${remarks.filter(Boolean).join("")}`);
  if (!queue.isQueue) return open(await fetchTask(task));
  remember([...done, { id: task.id }]);
  await advance();
  pause(byId(decision));
});

export const skip = act(async () => {
  const { task } = editor;
  await send("The task has not been skipped yet.", () => callOn(task, "POST", "skip"));
  remember([...done, { id: task.id, isSkip: true }]);
  await advance();
  pause(byId("skip"));
  say(editor.task?.id === task.id ? "This is the only task left for you." : `${DONE.skip} ${named(task)}`);
});

export const undo = act(async () => {
  const last = queue.isQueue ? done.at(-1) : editor.task;
  let task;
  try {
    task = await send("Nothing has been undone yet.", () => (last.isSkip ? callOn(last, "GET", "task") : callOn(last, "DELETE", "decision")));
  } catch (error) {
    // One that can never be undone must not block those before it.
    if (queue.isQueue && error.status) remember(done.slice(0, -1));
    throw error;
  }
  if (queue.isQueue) remember(done.slice(0, -1));
  await open(task);
  pause(byId("undo"));
  say(last.isSkip ? "Back at the task that you skipped." : "Undid your decision.");
});

document.addEventListener("session:ready", () => {
  const { task } = editor;
  const include = task?.has_proposal ? "Accept the change" : task?.status === "included" && task.stage === "decided" ? "Save edits" : "Include";
  byId("include").firstElementChild.textContent = include;
  byId("reject").hidden = !task?.has_proposal;
  for (const id of ["include", "exclude", "reject"]) byId(id).disabled = !editor.canEdit();
  byId("try").disabled = !task;
  byId("undo").disabled = queue.isQueue ? !done.length : !task?.can_undo;
  if (queue.isQueue) byId("skip").disabled = !task;
});

addEventListener("beforeunload", (event) => isSending && !byId("problem").hidden && event.preventDefault());
