// Screening an export. The server draws the page again after each step, so it is never stale.

import { api } from "../api.js";
import { mark, occurrences } from "../highlight.js";
import { askToRedact } from "../redaction.js";

const status = document.getElementById("screening-status");
const undoButton = document.getElementById("undo");
const root = () => document.getElementById("screening");
const position = () => Number(root().dataset.at);
const shownTask = () => root().querySelector("[data-task]")?.dataset.task;

// The receipts of this visit's drops. The server keeps no copy, so they go with the page.
const drops = [];
let steps = Promise.resolve();

/** Steps wait their turn, so keys that are pressed quickly act in order. */
function queue(step) {
  steps = steps.then(step).catch((error) => say(error.message, "bad"));
}

function say(words, tone = "muted") {
  Object.assign(status, { textContent: words, className: tone });
  undoButton.hidden = !drops.length;
}

async function show(at) {
  const url = new URL(location);
  url.searchParams.set("at", Math.max(at, 1));
  const page = new DOMParser().parseFromString(await (await fetch(url)).text(), "text/html");
  const fresh = page.getElementById("screening");
  if (!fresh) return location.reload(); // Signed out, or shared in another tab.
  const scrolled = root().querySelector(".candidates")?.scrollTop ?? 0;
  root().replaceWith(fresh);
  fresh.querySelector(".candidates")?.scrollTo(0, scrolled);
  url.searchParams.set("at", position());
  history.replaceState(null, "", url);
  settle();
}

function settle() {
  const candidate = root().querySelector(".candidate");
  if (!candidate) return;
  const places = [...candidate.querySelectorAll("[data-text]")];
  const passages = [...candidate.querySelectorAll("mark")].map((one) => one.textContent);
  mark("selected", passages.flatMap((passage) => places.flatMap((place) => occurrences(place, passage))));
  // On a phone the list is below the candidate, and only one of them fits.
  const isWide = matchMedia("(min-width: 900px)").matches;
  if (isWide) root().querySelector(".candidates [aria-current]").scrollIntoView({ block: "nearest" });
  else scrollTo(0, 0);
  candidate.focus({ preventScroll: true });
}

async function drop() {
  if (!shownTask()) return;
  const { receipt } = await api("POST", `${root().dataset.api}/drops`, { ids: [shownTask()] });
  const question = root().querySelector(".candidates [aria-current] span").textContent;
  drops.push({ receipt, at: position() });
  await show(position());
  say(`Dropped “${question.replace(/^(.{80}).+/u, "$1…")}”`);
}

async function dropAll() {
  const ids = JSON.parse(document.getElementById("shown-ids").textContent);
  await api("POST", `${root().dataset.api}/drops`, { ids });
  drops.length = 0; // Or Undo would seem to be about these.
  await show(1);
  say(`Dropped ${ids.length} candidates.`);
}

async function undo() {
  if (!drops.length) return;
  await api("POST", `${root().dataset.api}/restores`, { receipt: drops.at(-1).receipt });
  await show(drops.pop().at);
  say("Brought the candidate back.");
}

async function redact() {
  const reply = await askToRedact({ task: shownTask() });
  if (!reply) return;
  await show(position());
  say(reply.remaining.length ? "Redacted. Parts of it remain." : "Redacted.");
}

const ACTIONS = {
  "[data-to]": (link) => show(Number(link.dataset.to)),
  "[data-step]": (button) => show(position() + Number(button.dataset.step)),
  "[data-opens]": (button) => document.getElementById(button.dataset.opens).showModal(),
  "[data-drop]": drop,
  "[data-drop-all]": dropAll,
  "[data-redact]": redact,
  "#undo": undo,
};

document.addEventListener("click", (event) => {
  for (const [selector, action] of Object.entries(ACTIONS)) {
    const control = event.target.closest(selector);
    if (!control || (control.href && (event.ctrlKey || event.metaKey || event.shiftKey))) continue;
    if (control.href) event.preventDefault();
    // The second click of a pair would fall on a candidate that nobody has seen.
    if (action !== drop || event.detail < 2) queue(() => action(control));
  }
});

// A key that is held down would drop candidates that nobody has seen.
addEventListener("keydown", (event) => {
  if (event.repeat && event.key === "x" && !event.target.matches("input")) event.preventDefault();
}, { capture: true });

settle();
