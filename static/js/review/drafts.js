// Keeps what is typed: in this browser at once, and on the server a moment later.
import { byId, stored } from "./page.js";
import { callOn, mayPass } from "./server.js";

const PAUSE_MS = 400;
const RETRY_MS = 3000;

// By task id, the drafts that the server does not have yet. One with no `edits` is to be discarded.
const unsent = new Map();
let sending = Promise.resolve();
let timer;

const localCopy = (id) => stored("localStorage", `draft:${id}`);

export function showSaved(text) {
  byId("saved").textContent = text;
}

/** The newer of the server's draft and one that never reached it. */
export function draftOf(task) {
  const local = unsent.get(task.id) ?? localCopy(task.id).get();
  const isNewer = local && !(Date.parse(task.draft?.written_at) > Date.parse(local.written_at));
  const draft = isNewer ? { ...local, isLocal: true } : task.draft;
  if (local && !isNewer) forget(task);
  return draft?.edits ? draft : null;
}

/** `typed` is {edits, reason, trial_answer}, or null if there is nothing to keep. */
export function keep(task, typed) {
  const draft = { ...typed, version: task.version, written_at: new Date().toISOString() };
  unsent.set(task.id, draft);
  localCopy(task.id).set(draft);
  showSaved(typed ? "Saving…" : "");
  sendIn(PAUSE_MS);
}

export function forget(task) {
  unsent.delete(task.id);
  localCopy(task.id).remove();
}

/** Resolves once every draft has been offered to the server. */
export function flush() {
  clearTimeout(timer);
  sending = sending.then(() => Promise.all([...unsent].map(([id, draft]) => send(id, draft))));
  return sending;
}

/** Makes a request with no draft on its way, which could otherwise outlive a decision. */
export async function afterDrafts(request) {
  await flush();
  clearTimeout(timer);
  return request().finally(() => sendIn(RETRY_MS));
}

function sendIn(milliseconds) {
  clearTimeout(timer);
  timer = setTimeout(flush, milliseconds);
}

async function send(id, draft, rest) {
  try {
    await (draft.edits ? callOn({ id }, "PUT", "draft", draft, rest) : callOn({ id }, "DELETE", "draft", undefined, rest));
  } catch (error) {
    const cause = error.status === 401 ? "You are no longer signed in." : error.message;
    showSaved(`${localCopy(id).get() ? "Saved in this browser only." : "Not saved."} ${cause}`);
    if (mayPass(error)) sendIn(RETRY_MS);
    return;
  }
  if (unsent.get(id) !== draft) return;
  forget({ id });
  showSaved(draft.edits ? "Draft saved" : "");
}

addEventListener("pagehide", () => unsent.forEach((draft, id) => send(id, draft, { keepalive: true })));
addEventListener("beforeunload", (event) => {
  if ([...unsent.keys()].some((id) => !localCopy(id).get())) event.preventDefault();
});
