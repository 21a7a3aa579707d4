// Mending a page. Each act goes to the JSON API, and the page is then shown as the server has it.
import { letBoxesMove, showHandles } from "./dragging.js";
import * as inspector from "./inspector.js";
import { choice, choose, leaf, openAtChoice, showChoice, viewer, wordOf } from "./leaf.js";
import { showHands } from "./overlays.js";
import { call, fetchPage } from "./requests.js";

const LOOK_AGAIN_MS = 1000;
const MOST_LOOKS = 90;
const ARROWED = "#transcript [data-target], #guesses button";

const part = (id) => document.getElementById(id);
const acts = []; // This visitor's own, each a list of changes.
/** The last annotation that the visitor has been shown. The server refuses to override a later one. */
let { seen } = part("transcript").dataset;
let queue = Promise.resolve();
let nextLook = null;

function say(words, isProblem = false) {
  part("outcome").textContent = words;
  part("outcome").classList.toggle("problem", isProblem);
}

async function refresh(selector, looksLeft = MOST_LOOKS) {
  const fresh = await fetchPage(location);
  const [focused, { scrollTop }] = [document.activeElement, part("transcript")];
  const wasInText = focused.matches(ARROWED);
  for (const one of document.querySelectorAll(selector)) one.replaceWith(fresh.getElementById(one.id));
  part("transcript").scrollTop = scrollTop;
  showChoice();
  showHandles();
  showHands(true);
  if (wasInText) (wordOf(focused.dataset.target) ?? wordOf(choice.targets[0]))?.focus({ preventScroll: true });
  awaitReading(looksLeft);
}

/** A new or moved box is read by a job. */
function awaitReading(looksLeft) {
  clearTimeout(nextLook);
  if (!looksLeft || !("waiting" in part("transcript").dataset)) return;
  const look = () => refresh("#boxes, #styles, #transcript", looksLeft - 1).then(inspector.describe);
  nextLook = setTimeout(() => (queue = queue.then(look).catch(() => {})), LOOK_AGAIN_MS);
}

/** One at a time. `work` returns the words to say, and what to choose afterwards. */
function act(work) {
  queue = queue.then(async () => {
    let outcome = {};
    try {
      say("Saving…");
      outcome = await work().catch((error) => ({ words: error.message, isProblem: true }));
      await refresh("[data-live]");
      // After a mere mistake, what was typed stays for mending.
      if (!outcome.isProblem || seen !== part("transcript").dataset.seen) choose(outcome.targets ?? choice.targets);
      ({ seen } = part("transcript").dataset);
    } catch (error) {
      outcome = { words: `${outcome.words} Load the page again: ${error.message}`, isProblem: true };
    }
    say(outcome.words, outcome.isProblem);
    part("undo").disabled = !acts.length;
  });
}

function edit(path, fields, words) {
  act(async () => {
    const { change, targets } = await call(`/api/annotations${path}`, { ...fields, seen });
    if (change) acts.push([change]);
    return { words, targets };
  });
}

function transcribe(text, work) {
  const page = leaf.pages > 1 ? leaf.page : null;
  act(async () => {
    const where = work ? { work } : { target: leaf.image, page };
    const { images } = await call("/api/annotations/transcribe", { ...where, text, seen });
    const changes = images.map((one) => one.change).filter(Boolean);
    if (changes.length) acts.push(changes);
    const [placed, characters] = ["placed", "characters"].map((name) =>
      images.reduce((sum, one) => sum + one[name], 0),
    );
    const differences = images.flatMap((one) => one.disagreements).length;
    const rest = differences ? ` Text and writing disagree in ${differences} place(s).` : "";
    return { words: `The text is on ${placed} of ${characters} characters.${rest}`, isProblem: !placed };
  });
}

function undo() {
  act(async () => {
    for (const change of (acts.pop() ?? []).reverse()) await call(`/api/history/${change}/undo`, {});
    return { words: "Undone." };
  });
}

function drawn(kind, box) {
  if (kind === "question") {
    part("question").elements.box.value = box.join();
    part("question").submit();
  } else {
    edit("/add", { target: leaf.image, page: leaf.page, box: box.join(), region: kind === "region" }, "Added.");
  }
}

for (const button of document.querySelectorAll("[data-draw]")) {
  button.addEventListener("click", (event) => {
    if (event.isTrusted && !event.detail) {
      // From the keyboard, it takes the middle of the view.
      const [x, y, width, height] = viewer.view;
      const at = (share) => [x + share * width, y + share * height];
      return drawn(button.dataset.draw, viewer.boxBetween(at(0.35), at(0.65)));
    }
    say("Drag a box on the picture. Escape cancels.");
    viewer.stage.scrollIntoView({ block: "nearest" });
    viewer.draw((box) => drawn(button.dataset.draw, box));
  });
}

for (const button of inspector.form.querySelectorAll("[data-act]")) {
  const words = { split: "Split.", merge: "Merged.", delete: "Deleted." }[button.dataset.act];
  button.addEventListener("click", () => edit(`/${button.dataset.act}`, { target: choice.targets }, words));
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!["inspector", "naming", "pasting"].includes(form.id)) return;
  event.preventDefault();
  if (form.id === "pasting") return transcribe(form.elements.text.value, event.submitter?.value);
  const values = inspector.alterations(form);
  if (values) edit("", { ...values, target: form.id === "naming" ? leaf.image : choice.targets }, "Saved.");
  else say("Nothing was altered.");
});

part("undo").addEventListener("click", undo);
part("several").addEventListener("click", ({ target }) => (target.ariaPressed = choice.isAdding = !choice.isAdding));
choice.addEventListener("change", inspector.fill);
letBoxesMove((target, box) => edit("", { target, box: box.join() }, "Moved."));
openAtChoice();
awaitReading(MOST_LOOKS);
