// A review grid by keyboard. One cell has the focus, and a key answers it and goes on.
const form = document.getElementById("grid");
const cells = [...document.querySelectorAll(".cells fieldset")];

function answer(cell, event) {
  const chosen = event.key === "y" ? "[data-suggested]" : `[data-key="${CSS.escape(event.key)}"]`;
  const radio = cell.querySelector(chosen);
  // A key that is held down must not answer what nobody has seen.
  if (!radio || event.repeat) return null;
  radio.click();
  return cells[cells.indexOf(cell) + 1] ?? cell;
}

function moved(cell, key) {
  const across = cells.filter((one) => one.offsetTop === cells[0].offsetTop).length;
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -across, ArrowDown: across }[key];
  return step && (cells[cells.indexOf(cell) + step] ?? cell);
}

function nextFocus(cell, event) {
  const typed = cell.querySelector("[placeholder]");
  if (event.target === typed) {
    return { Enter: cells[cells.indexOf(cell) + 1] ?? cell, Escape: cell }[event.key];
  }
  if (event.key === "t") return typed;
  if (event.key === "Enter" && !event.target.matches("a")) {
    if (!event.repeat) form.requestSubmit();
    return cell;
  }
  return moved(cell, event.key) ?? answer(cell, event);
}

for (const cell of cells) {
  cell.tabIndex = -1;
  cell.addEventListener("keydown", (event) => {
    const isPlain = !(event.isComposing || event.ctrlKey || event.metaKey || event.altKey);
    const next = isPlain && nextFocus(cell, event);
    if (!next) return;
    event.preventDefault();
    next.focus();
  });
  // The last answer counts, whether it was chosen or typed.
  const typed = cell.querySelector("[placeholder]");
  cell.addEventListener("click", ({ target }) => typed && target.type === "radio" && (typed.value = ""));
  typed?.addEventListener("input", () => (cell.querySelector('[data-key="0"]').checked = true));
}
cells[0]?.focus({ preventScroll: true });
