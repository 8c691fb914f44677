import { mark, passageFinder, reveal } from "../highlight.js";
import { bindKey } from "../keys.js";
import { startCorrecting } from "./corrections.js";
import { loadHints, markEvidence, openEvidence, showHint } from "./hints.js";
import { criteria, startSelecting } from "./selection.js";

const urls = document.getElementById("episode").dataset;
const answer = document.querySelector(".answer");
const find = answer ? passageFinder(answer) : () => [];
const quoteOf = (row) => (row.dataset.verdict ? find(JSON.parse(row.dataset.verdict).quote) : []);

mark("soft", criteria().flatMap(quoteOf));
startSelecting((row, chosen) => {
  const ranges = quoteOf(row);
  mark("selected", ranges);
  if (chosen && ranges.length) reveal(ranges[0]);
  markEvidence();
});
startCorrecting(urls, showHint);
loadHints(urls.hints);
bindKey("e", "Open or close the step with the evidence", openEvidence);

const search = document.getElementById("step-search");
search?.addEventListener("keydown", ({ key }) => key === "Enter" && search.blur());
search?.addEventListener("input", () => {
  const address = new URL(location);
  search.value ? address.searchParams.set("q", search.value) : address.searchParams.delete("q");
  history.replaceState(null, "", address);
});

document.getElementById("steps").addEventListener("htmx:afterSettle", ({ target }) => {
  const text = target.matches(".step-body") && target.querySelector(".step-text");
  if (text && search.value) {
    const ranges = passageFinder(text)(search.value);
    mark("evidence", ranges);
    ranges.slice(0, 1).forEach(reveal);
  } else if (!text || target.closest(".has-evidence")) {
    markEvidence();
  }
});
