import { mark, passageFinder, reveal } from "../highlight.js";
import { startSelecting } from "./selection.js";
import { startSteps } from "./steps.js";

const finders = [...document.querySelectorAll(".side")].map((side) => {
  const answer = side.querySelector(".answer");
  return answer ? passageFinder(answer) : () => [];
});

startSteps();
startSelecting((row) => {
  const quotes = [...row.querySelectorAll("[data-quote]")];
  const ranges = quotes.map((quote, side) => finders[side](quote.dataset.quote));
  mark("selected", ranges.flat());
  for (const [first] of ranges) if (first) reveal(first);
});
