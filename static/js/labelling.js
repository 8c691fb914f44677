// A key that is held down would label one item after another, unread.
const labelKeys = [...document.querySelectorAll("button[name=label]")].map((b) => b.dataset.key);
document.addEventListener(
  "keydown",
  (event) => event.repeat && labelKeys.includes(event.key) && event.preventDefault(),
  { capture: true },
);

// The arrow keys and the space bar then scroll the answer.
document.getElementById("answer").focus({ preventScroll: true });
