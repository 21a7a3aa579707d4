// Keeps what is chosen in the address, so that it survives a link, a filter and a reload.

function withValues(address, name, values) {
  const url = new URL(address);
  url.searchParams.delete(name);
  for (const value of values) url.searchParams.append(name, value);
  return url.href;
}

const keepInAddress = (name, values) =>
  history.replaceState(null, "", withValues(document.URL, name, values));

function setUpPicking(form) {
  const most = Number(form.dataset.mostPicks);
  const lookUp = document.querySelector("[data-keeps-picks]");
  const status = form.querySelector("[role=status]");
  const clear = form.querySelector("[data-clear]");
  const boxes = form.querySelectorAll("[type=checkbox]");
  const hint = status.textContent;
  const dropHidden = (within) =>
    within.querySelectorAll("[type=hidden][name=pick]").forEach((one) => one.remove());

  function update() {
    const picks = new FormData(form).getAll("pick");
    keepInAddress("pick", picks);
    for (const link of document.querySelectorAll("main a[href]")) {
      if (link.pathname === location.pathname) link.href = withValues(link.href, "pick", picks);
    }
    dropHidden(lookUp);
    for (const value of picks) {
      lookUp.append(Object.assign(document.createElement("input"), { type: "hidden", name: "pick", value }));
    }
    for (const box of boxes) box.disabled = !box.checked && picks.length >= most;
    status.textContent = picks.length ? `${picks.length} chosen, of at most ${most}.` : hint;
    clear.hidden = !picks.length;
  }

  form.addEventListener("change", update);
  clear.addEventListener("click", () => {
    dropHidden(form);
    for (const box of boxes) box.checked = false;
    update();
  });
  // By then the browser has restored the ticks of a page that it came back to.
  window.addEventListener("pageshow", update);
}

function setUpOverlay(form) {
  const show = (slider) =>
    document.getElementById(slider.dataset.layer).setAttribute("opacity", slider.value / 100);
  form.addEventListener("input", (event) => show(event.target));
  form.addEventListener("change", () => {
    const chosen = new FormData(form);
    for (const name of ["pick", "opacity"]) keepInAddress(name, chosen.getAll(name));
  });
  window.addEventListener("pageshow", () => form.querySelectorAll("[data-layer]").forEach(show));
}

document.querySelectorAll("[data-most-picks]").forEach(setUpPicking);
document.querySelectorAll(".overlay").forEach(setUpOverlay);
