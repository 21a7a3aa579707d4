// What is chosen on a page: the same characters among the boxes and in the text.
import { boxOf, viewerOf } from "./viewer.js";

export const viewer = viewerOf(document.querySelector(".viewer"));
export const leaf = document.getElementById("leaf").dataset;

/** Targets such as `character:12`. It sends `change`. */
export const choice = Object.assign(new EventTarget(), { targets: [], isAdding: false });

export const rectOf = (target) => document.querySelector(`#boxes [data-target="${target}"]`);
export const wordOf = (target) => document.querySelector(`#transcript [data-target="${target}"]`);
export const letters = () => [...document.querySelectorAll("#transcript a")];

function mark(name, targets) {
  for (const one of document.querySelectorAll(`.${name}`)) one.classList.remove(name);
  for (const one of targets.flatMap((target) => [rectOf(target), wordOf(target)])) one?.classList.add(name);
}

/** Mark the choice again, as after the boxes and the text have been replaced. */
export function showChoice() {
  choice.targets = choice.targets.filter(wordOf);
  mark("chosen", choice.targets);
  // One stop for Tab in the whole text; the arrow keys go on from there.
  const stop = letters().find((one) => one.dataset.target === choice.targets.at(-1)) ?? letters()[0];
  for (const one of letters()) one.tabIndex = one === stop ? 0 : -1;
}

export function choose(targets) {
  choice.targets = targets;
  showChoice();
  const address = new URL(document.URL); // Unlike `location`, it keeps a password, as the history demands.
  const [kind, id] = targets.length === 1 ? targets[0].split(":") : [];
  if (kind === "character") address.searchParams.set(kind, id);
  else address.searchParams.delete("character");
  history.replaceState(null, "", address);
  choice.dispatchEvent(new Event("change"));
  reveal(wordOf(targets.at(-1)));
}

/** Scrolls the text alone, so that the picture stays where it is. */
function reveal(word) {
  const pane = document.getElementById("transcript");
  const [inner, outer] = [word ?? pane, pane].map((one) => one.getBoundingClientRect());
  if (inner.top < outer.top || inner.bottom > outer.bottom) {
    pane.scrollTop += inner.top - outer.top - outer.height / 2;
  }
}

function pick(target, adds) {
  const others = choice.targets.filter((one) => one !== target);
  if (!(adds || choice.isAdding)) choose(target ? [target] : []);
  else if (target) choose(others.length < choice.targets.length ? others : [...others, target]);
}

function neighbour(letter, key) {
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -1, ArrowDown: 1 }[key];
  if (key === "ArrowLeft" || key === "ArrowRight") return letters()[letters().indexOf(letter) + step];
  const lines = [...document.querySelectorAll("#transcript li")];
  const line = lines[lines.indexOf(letter.parentElement) + step];
  return line && (line.children[[...letter.parentElement.children].indexOf(letter)] ?? line.lastElementChild);
}

viewer.addEventListener("pick", ({ detail }) => pick(detail.rect?.dataset.target, detail.adds));

document.addEventListener("click", (event) => {
  const target = event.target.closest("#transcript [data-target]")?.dataset.target;
  if (!target || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  pick(target, event.shiftKey);
  viewer.show(boxOf(rectOf(target)));
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && !event.isComposing) {
    // The form is about to be hidden, and the focus would go with it.
    if (event.target.closest("#inspector")) wordOf(choice.targets.at(-1)).focus({ preventScroll: true });
    choose([]);
  }
  if (event.altKey || !event.target.matches("#transcript a") || !event.key.startsWith("Arrow")) return;
  event.preventDefault();
  const next = neighbour(event.target, event.key);
  if (!next) return;
  const { target } = next.dataset;
  choose([...new Set([...(event.shiftKey ? choice.targets : []), target])]);
  next.focus({ preventScroll: true });
  viewer.show(boxOf(rectOf(target)));
});

document.addEventListener("pointerover", ({ target }) => {
  mark("pointed", target.matches("#transcript a") ? [target.dataset.target] : []);
});

/** Call it once everything is listening. */
export function openAtChoice() {
  const target = document.querySelector("#boxes .chosen")?.dataset.target;
  choose(target ? [target] : []);
  if (target) viewer.show(boxOf(rectOf(target)), true);
}
