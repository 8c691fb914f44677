import "./repeats.js";

// The arrow keys and the space bar scroll the answer.
document.getElementById("answer").focus({ preventScroll: true });
