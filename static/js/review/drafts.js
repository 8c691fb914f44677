// Keeps what is typed: in this browser at once, and on the server a moment later.
import { byId, stored } from "./page.js";
import { callOn, mayPass } from "./server.js";

const PAUSE_MS = 400;
const RETRY_MS = 3000;

// Each tab has a draft of its own. It replaces another tab's only once it has taken that one in.
const tab = crypto.getRandomValues(new Uint32Array(3)).join("-");
// By task id, when each draft that this tab has taken in was written.
const seen = new Map();
// By task id, the drafts that the server does not have yet. One with no `edits` is to be discarded.
const unsent = new Map();
let sending = Promise.resolve();
let timer;
let lastWritten = 0;

const localStore = (id) => stored("localStorage", `draft:${id}`);
const localCopies = (id) => [localStore(id).get() ?? []].flat();
const isStoredLocally = (id) => localCopies(id).some((copy) => copy.tab === tab);
const timeOf = (draft) => Date.parse(draft.written_at);
const hasSeen = (writer, draft) => writer.seen?.some((time) => Date.parse(time) === timeOf(draft));

/** Tells the server which drafts a request replaces. */
export const originOf = ({ id }) => ({ tab, seen: seen.get(id) ?? [] });
export const isTakenIn = (task, draft) => draft.tab === tab || hasSeen(originOf(task), draft);

export function showSaved(text) {
  byId("saved").textContent = text;
}

/** The server's drafts and those that never reached it, newest first. `times` is for `takeIn`. */
export function keptFor(task) {
  const local = [unsent.get(task.id) ?? [], localCopies(task.id)].flat().map((copy) => ({ ...copy, isLocal: true }));
  const all = [local, task.draft ?? [], task.older_drafts].flat().sort((a, b) => timeOf(b) - timeOf(a));
  const isReplaced = (draft, index) => all.some((other, at) => (at < index && other.tab === draft.tab) || hasSeen(other, draft));
  return { drafts: all.filter((draft, index) => draft.edits && !isReplaced(draft, index)), times: all.map((draft) => draft.written_at) };
}

export function takeIn(task, times) {
  seen.set(task.id, times);
}

/** `typed` is {edits, reason, trial_answer}, or null if there is nothing to keep. */
export function keep(task, typed) {
  // The server orders a tab's drafts by this, so it must rise even if the clock is set back.
  lastWritten = Math.max(Date.now(), lastWritten + 1);
  const draft = { ...typed, ...originOf(task), version: task.version, written_at: new Date(lastWritten).toISOString() };
  unsent.set(task.id, draft);
  storeLocally(task.id, draft, [draft]);
  showSaved(typed ? "Saving…" : "");
  sendIn(PAUSE_MS);
}

export function forget(task, origin = originOf(task)) {
  unsent.delete(task.id);
  storeLocally(task.id, origin, []);
}

function storeLocally(id, origin, own) {
  const copies = [...own, ...localCopies(id).filter((copy) => copy.tab !== tab && !hasSeen(origin, copy))];
  if (copies.length) localStore(id).set(copies);
  else localStore(id).remove();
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
    await (draft.edits ? callOn({ id }, "PUT", "draft", draft, rest) : callOn({ id }, "DELETE", "draft", undefined, { ...rest, query: { tab, seen: draft.seen } }));
  } catch (error) {
    const cause = error.status === 401 ? "You are no longer signed in." : error.message;
    showSaved(`${isStoredLocally(id) ? "Saved in this browser only." : "Not saved."} ${cause}`);
    if (mayPass(error)) sendIn(RETRY_MS);
    return;
  }
  if (unsent.get(id) !== draft) return;
  forget({ id }, draft);
  showSaved(draft.edits ? "Draft saved" : "");
}

addEventListener("pagehide", () => unsent.forEach((draft, id) => send(id, draft, { keepalive: true })));
addEventListener("beforeunload", (event) => {
  if ([...unsent.keys()].some((id) => !isStoredLocally(id))) event.preventDefault();
});
