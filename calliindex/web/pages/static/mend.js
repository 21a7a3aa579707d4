// Mending a page. Each act goes to the JSON API, and the page is then shown as the server has it.
import { letBoxesMove, showHandles } from "./dragging.js";
import * as inspector from "./inspector.js";
import { choice, choose, leaf, letters, openAtChoice, showChoice, viewer, wordOf } from "./leaf.js";
import { showHands } from "./overlays.js";
import { call, fetchPage } from "./requests.js";

const LOOK_AGAIN_MS = 1000;
const MOST_LOOKS = 90;
const CONFLICT = 409;

const part = (id) => document.getElementById(id);
const acts = []; // This visitor's own, each a list of changes.
/** The last annotation of this image, and of any, when it was shown. No later one is overridden. */
let { seen, latest } = part("transcript").dataset;
let timesChosen = 0; // By the visitor.
let queue = Promise.resolve();
let nextLook = null;

function say(words, isProblem = false) {
  part("outcome").textContent = words;
  part("outcome").classList.toggle("problem", isProblem);
}

async function refresh(selector, looksLeft = MOST_LOOKS) {
  const fresh = await fetchPage(location);
  const [focused, { scrollTop }] = [document.activeElement, part("transcript")];
  const wasInText = focused.matches("#transcript [data-target]");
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

/** With a `place`, keys go on in the text: from what is chosen, or else from where that was. */
function chooseAfter(targets, place) {
  choose(targets);
  timesChosen -= 1;
  if (place === null) return;
  (wordOf(choice.targets.at(-1)) ?? letters()[place] ?? letters().at(-1))?.focus({ preventScroll: true });
}

/** One at a time. `work` returns the words to say, and what to choose afterwards. */
function act(work) {
  const asked = timesChosen;
  const isFromForm = inspector.form.contains(document.activeElement);
  const place = isFromForm ? Math.max(0, letters().indexOf(wordOf(choice.targets[0]))) : null;
  queue = queue.then(async () => {
    let outcome = {};
    try {
      say("Saving…");
      outcome = await work().catch((error) => ({ words: error.message, isProblem: true }));
      await refresh("[data-live]");
      // What was typed stays: after a mere mistake, or for another character chosen meanwhile.
      const isMistake = outcome.isProblem && seen === part("transcript").dataset.seen;
      if (isMistake || asked !== timesChosen) inspector.fill(true);
      else chooseAfter(outcome.targets ?? choice.targets, place);
      ({ seen, latest } = part("transcript").dataset);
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
    const where = work ? { work, seen: latest } : { target: leaf.image, page, seen };
    const { images } = await call("/api/annotations/transcribe", { ...where, text });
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

/** A change that is refused does not hold up the rest. One that got no answer can be tried again. */
function undo() {
  act(async () => {
    const changes = acts.at(-1) ?? [];
    const [count, refusals] = [changes.length, []];
    for (; changes.length; changes.pop()) {
      await call(`/api/history/${changes.at(-1)}/undo`, {}).catch((error) => {
        if (error.status !== CONFLICT) throw error;
        refusals.push(error.message);
      });
    }
    acts.pop();
    if (!refusals.length) return { words: "Undone." };
    const rest = count > 1 ? `Undone on ${count - refusals.length} of ${count} images. ` : "";
    return { words: rest + refusals[0], isProblem: true };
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
    const wasOn = button.ariaPressed === "true";
    viewer.stopDrawing?.();
    if (wasOn) return;
    const rest = () => {
      button.ariaPressed = false;
      say("");
    };
    viewer.addEventListener("drawn", rest, { once: true });
    button.ariaPressed = true;
    say("Drag a box on the picture. Escape or the same button cancels.");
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
choice.addEventListener("change", () => {
  timesChosen += 1;
  inspector.fill();
});
letBoxesMove((target, box) => edit("", { target, box: box.join() }, "Moved."));
openAtChoice();
awaitReading(MOST_LOOKS);
