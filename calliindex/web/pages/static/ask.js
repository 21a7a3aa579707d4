// Asking without leaving the page. The server keeps no file, so the browser holds it for the next
// question, and still has it when the server is busy or refuses.
import { causeIn, parsePage, request } from "./requests.js";
import { viewerOf } from "./viewer.js";

const MOST_TRIES = 12;
const main = document.querySelector("main");
const opening = { title: document.title, nodes: [...main.childNodes] };
const files = new Map(); // By answer. Chromium loses a state of the history that holds a file.
let pending = null;
let showing = null;

function hold(input, file) {
  const transfer = new DataTransfer();
  transfer.items.add(file);
  input.files = transfer.files;
}

/** Show an answer from the history, or without one the page as it was loaded. */
function show(state) {
  pending?.abort();
  for (const status of main.querySelectorAll("[role=status]")) status.textContent = "";
  if (showing) for (const figure of main.querySelectorAll(".viewer")) viewerOf(figure).dragon.destroy();
  showing = state?.id ?? null;
  if (!state) {
    document.title = opening.title;
    return main.replaceChildren(...opening.nodes);
  }
  const page = parsePage(state.html);
  document.title = page.title;
  main.replaceChildren(...page.querySelector("main").childNodes);
  for (const input of files.has(showing) ? main.querySelectorAll("[data-held]") : []) {
    hold(input, files.get(showing));
    input.closest("label").hidden = true;
  }
  setUpAnswer();
}

async function send(form, submitter) {
  const status = form.querySelector("[role=status]");
  const say = (words, isProblem = false) => {
    status.textContent = words;
    status.classList.toggle("problem", isProblem);
  };
  pending?.abort();
  const { signal } = (pending = new AbortController());
  signal.addEventListener("abort", () => say(""));
  const body = new FormData(form, submitter);
  try {
    for (let tries = 1; ; tries++) {
      say("Looking…");
      const response = await request(form.action, { method: "POST", body, signal });
      const html = await response.text();
      if (response.ok) return arrive(html, body.get("image"));
      const seconds = Number(response.headers.get("Retry-After"));
      if (!seconds || tries === MOST_TRIES) return say(causeIn(html) ?? parsePage(html).body.textContent, true);
      say(`The server is busy. Asking again in ${seconds} s…`);
      await new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
      signal.throwIfAborted();
    }
  } catch {
    if (!signal.aborted) say("The server could not be reached, or the file has changed. Try again.", true);
  }
}

function arrive(html, image) {
  const state = { id: Math.random(), html };
  if (image instanceof File) files.set(state.id, image);
  try {
    history.pushState(state, "", "/ask");
  } catch {
    history.pushState(null, "", "/ask"); // Too large to come back to.
  }
  show(state);
  main.focus();
  scrollTo(0, 0);
}

function setUpParts(section) {
  const viewer = viewerOf(section.querySelector(".viewer"));
  const form = section.querySelector(".choose");
  const drag = form.querySelector("[data-drag]");
  const status = form.querySelector("[role=status]");
  const setDragging = (isOn) => {
    drag.ariaPressed = isOn;
    status.textContent = isOn ? "Drag across the picture." : "";
  };
  const ask = (box) => {
    viewer.stopDrawing?.();
    form.elements.box.value = box.join(",");
    form.requestSubmit();
  };
  drag.addEventListener("click", () => {
    if (viewer.stopDrawing) return viewer.stopDrawing();
    setDragging(true);
    viewer.draw(ask);
    viewer.stage.scrollIntoView({ block: "nearest" });
  });
  viewer.addEventListener("drawn", () => setDragging(false));
  form.querySelector("[data-view]").addEventListener("click", async () => {
    await viewer.opened;
    const [x, y, width, height] = viewer.view;
    ask(viewer.boxBetween([x, y], [x + width, y + height]));
  });
  if (section.dataset.part) viewer.show(section.dataset.part.split(",").map(Number), true);
}

function setUpAnswer() {
  main.querySelectorAll(".asked").forEach(setUpParts);
  const point = ({ target }) => {
    for (const box of main.querySelectorAll(".boxes [data-place]")) {
      box.classList.toggle("pointed", box.dataset.place === target.dataset.place);
    }
  };
  for (const name of ["pointerover", "focusin"]) main.querySelector(".read-out")?.addEventListener(name, point);
}

document.addEventListener("submit", (event) => {
  if (event.target.enctype !== "multipart/form-data") return;
  event.preventDefault();
  send(event.target, event.submitter);
});

document.addEventListener("paste", ({ clipboardData }) => {
  const input = main.querySelector("[data-paste]");
  if (!input || clipboardData.files.length !== 1) return;
  hold(input, clipboardData.files[0]);
  input.form.requestSubmit();
});

// A link within the page would make an entry in the history that has no answer in it.
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (!link || !showing) return;
  event.preventDefault();
  document.querySelector(link.hash).scrollIntoView();
  document.querySelector(link.hash).focus();
});

// A link to the address that is shown would keep the answer, as a reload does.
document.addEventListener("click", (event) => {
  const isElsewhere = event.ctrlKey || event.metaKey || event.shiftKey; // It opens in another tab.
  if (showing && !isElsewhere && event.target.closest("a[href='/ask']")) history.pushState(null, "", "/ask");
});

window.addEventListener("popstate", ({ state }) => (state?.id ?? null) !== showing && show(state));
if (history.state?.html) show(history.state);
else setUpAnswer();
