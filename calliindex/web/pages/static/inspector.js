// The form that shows what is chosen, and takes its new text, style, writer, role and box.
import { choice, leaf, rectOf, wordOf } from "./leaf.js";
import { boxOf } from "./viewer.js";

export const form = document.getElementById("inspector");
const part = (id) => document.getElementById(id);
const idOf = (target) => target.split(":")[1];

/** A value that all the chosen have, or else none. */
function shared(name) {
  const values = new Set(choice.targets.map((one) => wordOf(one).dataset[name]));
  return values.size === 1 ? [...values][0] : "";
}

/** With `keepsTyping`, a field that the person has altered stays as it is. */
export function fill(keepsTyping = false) {
  const [target, ...others] = choice.targets;
  form.hidden = !target;
  if (!target) return;
  const kind = others.length ? "several" : target.split(":")[0];
  for (const one of form.querySelectorAll("[data-for]")) one.hidden = !one.dataset.for.includes(kind);
  for (const field of form.querySelectorAll("input, select")) {
    if (keepsTyping && field.value !== field.dataset.shown) continue;
    field.value = field.name === "box" ? boxOf(rectOf(target)).join() : shared(field.name);
    field.dataset.shown = field.value;
  }
  describe();
}

/** All but the fields, in which somebody may be typing. */
export function describe() {
  const [target, ...others] = choice.targets;
  if (!target) return;
  const word = wordOf(target);
  const { text, predicted, guesses } = word.dataset;
  if (others.length || guesses === undefined) {
    part("summary").textContent = others.length ? `${choice.targets.length} chosen` : word.textContent;
    return;
  }
  const source = text ? "Transcribed" : guesses ? "Read by the machine: choose one to confirm it" : "Not read";
  part("summary").textContent = predicted ? `${source}. Looks ${predicted}.` : `${source}.`;
  form.querySelector("img").src = `/characters/${leaf.image}/${idOf(target)}.jpg?side=200&box=${boxOf(rectOf(target))}`;
  part("look-up").href = `/dictionary?${new URLSearchParams({ text: word.textContent })}`;
  part("look-up").hidden = word.textContent === "□";
  part("alike").href = `/images/${leaf.image}/similar?page=${leaf.page}&character=${idOf(target)}`;
  part("guesses").replaceChildren(...guesses.split(",").filter(Boolean).map(guessButton));
}

// Enter on what is chosen already goes to its first field.
document.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || !event.target.matches("#transcript .chosen")) return;
  event.preventDefault();
  const field = form.querySelector("label:not([hidden]) input");
  field.focus();
  field.select();
});

function guessButton(guess) {
  const [value, chance] = guess.split(" ");
  const button = Object.assign(document.createElement("button"), { type: "button", textContent: value });
  button.append(Object.assign(document.createElement("span"), { className: "note", textContent: chance }));
  button.addEventListener("click", () => {
    form.elements.text.value = value;
    form.requestSubmit();
  });
  return button;
}

/** Only what the person altered, so that nothing else becomes their word. Null if that is nothing. */
export function alterations(altered) {
  const fields = [...altered.querySelectorAll("input, select")].filter(
    (one) => one.value.trim() !== (one.dataset.shown ?? one.defaultValue),
  );
  const [given, emptied] = [true, false].map((is) => fields.filter((one) => Boolean(one.value.trim()) === is));
  const values = Object.fromEntries(given.map((one) => [one.name, one.value]));
  return fields.length ? { ...values, clear: emptied.map((one) => one.name) } : null;
}
