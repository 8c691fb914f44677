// A large file takes a while to send, and a second click would send it again.

const form = document.querySelector(".run-import form");

function showBusy(isBusy) {
  form.querySelector("button").disabled = isBusy;
  form.querySelector("output").value = isBusy ? "Uploading…" : "";
}

form.addEventListener("submit", () => showBusy(true));
addEventListener("pageshow", () => showBusy(false));
