// Colouring the boxes by hand, which takes the server a moment, and keeping the overlay's choice.
import { leaf, wordOf } from "./leaf.js";
import { call } from "./requests.js";
import { boxOf, holds } from "./viewer.js";

const COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7b3fb5", "#8a6d00"];
const UNTOLD = "too little to tell";

const legend = document.getElementById("hands");
const switches = document.querySelector(".overlays");
let regions = null;

/** A person's label counts first, and otherwise the machine's grouping of this page. */
function handOf(rect) {
  const [x, y, width, height] = boxOf(rect);
  const { writer, role } = wordOf(rect.dataset.target).dataset;
  const region = regions.find((one) => one.role === role && holds(one.box, [x + width / 2, y + height / 2]));
  return writer || (region?.hand ? `hand ${region.hand}` : UNTOLD);
}

export async function showHands(hasChanged = false) {
  if (hasChanged) regions = null;
  if (switches.querySelector(":checked").value !== "hand") return;
  try {
    if (!regions) legend.textContent = "Comparing the lines…";
    regions ??= (await call(`/api/images/${leaf.image}/hands?page=${leaf.page}`)).regions;
  } catch (error) {
    legend.textContent = error.message;
    return;
  }
  const colours = new Map();
  for (const rect of document.querySelectorAll("#boxes .character")) {
    const hand = handOf(rect);
    if (!colours.has(hand)) colours.set(hand, hand === UNTOLD ? "#8d8576" : COLOURS[colours.size % COLOURS.length]);
    rect.style.setProperty("--hand", colours.get(hand));
  }
  legend.replaceChildren();
  for (const [hand, colour] of colours) {
    const key = Object.assign(document.createElement("span"), { className: "key", textContent: hand });
    legend.appendChild(key).style.setProperty("--colour", colour);
  }
}

switches.addEventListener("change", ({ target }) => {
  sessionStorage.setItem("overlay", target.value);
  showHands();
});
for (const one of switches.elements) one.checked ||= one.value === sessionStorage.getItem("overlay");
showHands();
