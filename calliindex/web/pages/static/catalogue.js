// Conveniences only: every page works without this file.
"use strict";

const ZOOM_STEP = 1.5;
const MOST_ZOOM = 4; // Screen pixels for one of the picture's.
const SCROLL = 3; // A picture this many times as long as it is broad opens at its beginning.

const isPlain = (event) => !(event.ctrlKey || event.metaKey || event.altKey);

function setUpViewer(viewer) {
  const stage = viewer.querySelector(".stage");
  const picture = stage.querySelector("svg");
  const width = Number(viewer.dataset.width);
  const height = Number(viewer.dataset.height);
  const fit = () => Math.min(stage.offsetWidth / width, stage.offsetHeight / height, MOST_ZOOM);
  let scale = fit();

  function zoomTo(wanted) {
    const x = (stage.scrollLeft + stage.clientWidth / 2) / stage.scrollWidth;
    const y = (stage.scrollTop + stage.clientHeight / 2) / stage.scrollHeight;
    scale = Math.max(fit(), Math.min(wanted, Math.max(MOST_ZOOM, 2 * fit())));
    picture.style.width = `${Math.floor(width * scale)}px`;
    picture.style.height = `${Math.floor(height * scale)}px`;
    stage.scrollTo(
      x * stage.scrollWidth - stage.clientWidth / 2,
      y * stage.scrollHeight - stage.clientHeight / 2,
    );
  }

  const factors = { "+": ZOOM_STEP, "=": ZOOM_STEP, "-": 1 / ZOOM_STEP, 0: 0 };
  for (const button of viewer.querySelectorAll("[data-zoom]")) {
    button.addEventListener("click", () => zoomTo(scale * factors[button.dataset.zoom]));
  }
  viewer.addEventListener("keydown", (event) => {
    if (isPlain(event) && event.key in factors) zoomTo(scale * factors[event.key]);
  });
  viewer.querySelector(".zoom").hidden = false;

  let dragged = 0;
  stage.addEventListener("pointerdown", () => (dragged = 0));
  stage.addEventListener("dragstart", (event) => event.preventDefault());
  stage.addEventListener("pointermove", (event) => {
    if (event.pointerType !== "mouse" || event.buttons !== 1 || event.target === stage) return;
    dragged += Math.abs(event.movementX) + Math.abs(event.movementY);
    stage.scrollBy(-event.movementX, -event.movementY);
  });
  stage.addEventListener("click", (event) => dragged > 5 && event.preventDefault());

  function open() {
    const across = Math.min(stage.offsetWidth / width, 1);
    const down = Math.min((stage.offsetHeight - 20) / height, 1);
    zoomTo(width > SCROLL * height ? down : height > 2 * SCROLL * width ? across / 2 : 0);
    stage.scrollTo(stage.scrollWidth, 0); // Writing begins at the top right.
  }
  let stageWidth;
  new ResizeObserver(() => {
    if (stage.offsetWidth !== stageWidth) open();
    stageWidth = stage.offsetWidth;
  }).observe(viewer);
}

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

document.querySelectorAll(".viewer").forEach(setUpViewer);
document.querySelectorAll(".drop").forEach(setUpDrop);

for (const button of document.querySelectorAll("[data-print]")) {
  button.hidden = false;
  button.addEventListener("click", () => window.print());
}

// A key that is held down must not label images that nobody has seen.
document.addEventListener("keydown", (event) => {
  if (!isPlain(event) || event.repeat) return;
  const key = CSS.escape(event.key.toLowerCase());
  document.querySelector(`[aria-keyshortcuts="${key}"]`)?.click();
});
