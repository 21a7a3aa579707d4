// What every page shares: dropping files, printing and shortcut keys.

import { fetchPage } from "./requests.js";

const TYPED_IN = "textarea, select, input:not([type=checkbox], [type=radio])";

const isPlain = (event) => !(event.ctrlKey || event.metaKey || event.altKey);

function setUpDrop(zone) {
  const input = zone.querySelector("input");
  const status = input.form.querySelector("[role=status]");
  zone.addEventListener("dragover", (event) => {
    event.preventDefault();
    zone.classList.add("over");
  });
  zone.addEventListener("dragleave", () => zone.classList.remove("over"));
  zone.addEventListener("drop", (event) => {
    event.preventDefault();
    zone.classList.remove("over");
    if (!input.multiple && event.dataTransfer.files.length > 1) {
      status.textContent = "Drop one image at a time.";
      return;
    }
    input.files = event.dataTransfer.files;
    if ("submit" in zone.dataset) input.form.requestSubmit();
  });
  input.form.addEventListener("submit", () => (status.textContent = "Looking…"));
  window.addEventListener("pageshow", () => (status.textContent = ""));
}

document.querySelectorAll(".drop").forEach(setUpDrop);

document.addEventListener("click", ({ target }) => target.closest("[data-print]") && window.print());

// A key that is held down must not label images that nobody has seen.
document.addEventListener("keydown", (event) => {
  if (!isPlain(event) || event.repeat || event.target.matches(TYPED_IN)) return;
  const key = CSS.escape(event.key.toLowerCase());
  document.querySelector(`[aria-keyshortcuts="${key}"]`)?.click();
});

// A link to something that is slow to count gives way to that part of the page that it leads to.
for (const link of document.querySelectorAll("a[data-fetches]")) {
  const show = (page) => link.parentElement.replaceWith(page.getElementById(link.dataset.fetches));
  fetchPage(link.href).then(show, () => {}); // The link is still there.
}
