// Moving and resizing the chosen box with the pointer.
import { choice, rectOf, viewer } from "./leaf.js";
import { boxOf, holds, placeBox } from "./viewer.js";

const HANDLE = 6; // Screen pixels, as is the next.
const REACH = 16;
const SVG = "http://www.w3.org/2000/svg";

const toggle = document.getElementById("moving");
const handles = viewer.overlay.appendChild(document.createElementNS(SVG, "g"));
const isOn = () => toggle.ariaPressed === "true";
const chosenRect = () => (choice.targets.length === 1 ? rectOf(choice.targets[0]) : null);

/** Each is two places from its opposite. */
const corners = ([x, y, w, h]) => [[x, y], [x + w, y], [x + w, y + h], [x, y + h]];

export function showHandles() {
  const rect = isOn() && chosenRect();
  handles.replaceChildren();
  for (const [cx, cy] of rect ? corners(boxOf(rect)) : []) {
    const handle = handles.appendChild(document.createElementNS(SVG, "circle"));
    for (const [name, value] of Object.entries({ cx, cy, r: HANDLE / viewer.scale, class: "handle" })) {
      handle.setAttribute(name, value);
    }
  }
}

function shifted([x, y, width, height], dx, dy) {
  const within = (at, most) => Math.round(Math.max(0, Math.min(at, most)));
  return [within(x + dx, viewer.width - width), within(y + dy, viewer.height - height), width, height];
}

/** How a drag from `start` makes a new box, or null if it is to move the picture. */
function reshaping(box, start) {
  const reach = Math.min(REACH / viewer.scale, Math.max(box[2], box[3]) / 3);
  const at = corners(box).findIndex(([x, y]) => Math.hypot(x - start[0], y - start[1]) < reach);
  if (at >= 0) return (point) => viewer.boxBetween(corners(box)[(at + 2) % 4], point);
  return holds(box, start) ? ([x, y]) => shifted(box, x - start[0], y - start[1]) : null;
}

/** `save` is given the target and its new box. */
export function letBoxesMove(save) {
  toggle.addEventListener("click", () => {
    toggle.ariaPressed = !isOn();
    showHandles();
  });
  viewer.grab = (start) => {
    const rect = isOn() && chosenRect();
    const before = rect && boxOf(rect);
    const reshape = rect && reshaping(before, start);
    if (!reshape) return null;
    const { target } = rect.dataset;
    const place = (box) => {
      placeBox(rectOf(target), box);
      showHandles();
    };
    return {
      move: (point) => place(reshape(point)),
      end: (point) => save(target, reshape(point)),
      cancel: () => place(before),
    };
  };
  viewer.addEventListener("view", showHandles);
  choice.addEventListener("change", showHandles);
}
