// Dismissing flags, and redacting.
import { api } from "../api.js";
import * as editor from "./editor.js";
import { ask, byId, element, say } from "./page.js";
import { callOn } from "./server.js";
import { act, reload } from "./session.js";

export const dismissFirst = () => document.querySelector("[data-dismiss]")?.click();

const setDismissed = act(async (id, isDismissed) => {
  await api(isDismissed ? "POST" : "DELETE", `/api/v1/flags/${id}/dismissal`);
  editor.showFlags(await callOn(editor.task, "GET", "task"));
  say(isDismissed ? "Dismissed the flag." : "Reopened the flag.");
});

export const redact = act(async () => {
  if (!editor.task) return;
  const personal = editor.task.flags.filter((flag) => flag.kind === "personal_data" && !flag.dismissed_at);
  const passages = new Set(personal.flatMap((flag) => flag.marks.map((one) => one.text)));
  byId("redact-marks").replaceChildren(...[...passages].map((text) => element("li", "", text)));
  const field = byId("redact-extra");
  field.value = String(getSelection()).trim() || field.value;
  if (!(await ask(byId("redact-dialog")))) return;
  await api("POST", "/api/v1/redactions", { task: editor.task.id, extra: field.value.split("\n") });
  field.value = "";
  await reload();
  say("Redacted from every version of this task.");
});

document.addEventListener("editor:show", ({ detail }) => {
  if (!detail.isSameTask) byId("redact-extra").value = "";
});

document.querySelector("[data-part=flags]").addEventListener("click", ({ target }) => {
  const { dismiss, reopen, redact: isRedact } = target.closest("button")?.dataset ?? {};
  if (dismiss || reopen) setDismissed(dismiss ?? reopen, !!dismiss);
  if (isRedact !== undefined) redact();
});
