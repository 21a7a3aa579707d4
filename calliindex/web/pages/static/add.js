// Adding files: dropped folders, the progress of an upload, and that of its jobs.
import { causeIn, fetchPage } from "./requests.js";

const POLL_MS = 1500;

const promised = (call) => new Promise(call);

/** Each file under a dropped entry, named by its path. */
async function filesIn(entry) {
  if (entry.isFile) {
    const file = await promised(entry.file.bind(entry));
    return [new File([file], entry.fullPath.slice(1))];
  }
  const reader = entry.createReader();
  const files = [];
  // Chromium gives a hundred entries at a time.
  for (let some; (some = await promised(reader.readEntries.bind(reader))).length; ) {
    for (const child of some) files.push(...(await filesIn(child)));
  }
  return files;
}

function dropped(transfer) {
  const items = [...transfer.items].filter((item) => item.kind === "file");
  return Promise.all(
    items.map((item) => {
      const entry = item.webkitGetAsEntry();
      return entry?.isDirectory ? filesIn(entry) : item.getAsFile();
    }),
  );
}

function setUpUpload(form) {
  const [status, bar, button] = ["[role=status]", "progress", "button"].map((one) => form.querySelector(one));
  const input = form.querySelector("[multiple]");
  const chosen = () => [...form.querySelectorAll("[type=file]")].flatMap((one) => [...one.files]);
  const say = (text, isProblem = false) => {
    status.textContent = text;
    status.className = isProblem ? "problem" : "note";
  };
  const rest = () => {
    button.disabled = false;
    bar.hidden = true;
  };

  /** Returns whether the server would accept them. It would cut off a larger upload unread. */
  function weigh() {
    const files = chosen();
    const bytes = files.reduce((sum, file) => sum + file.size, 0);
    const count = `${files.length.toLocaleString("en")} file${files.length === 1 ? "" : "s"}`;
    const summary = `${count}, ${(bytes / 2 ** 20).toFixed(1)} MB`;
    const fits = bytes <= form.dataset.mostBytes && files.length <= form.dataset.mostFiles;
    if (!files.length) say("Choose some files first.", true);
    else say(fits ? summary : `${summary}: too much for one upload. Send it in parts.`, !fits);
    return fits && files.length > 0;
  }

  // The whole page takes a drop, or a near miss would leave it to show the file.
  document.addEventListener("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    form.classList.add("over");
  });
  document.addEventListener("dragleave", () => form.classList.remove("over"));
  document.addEventListener("drop", async (event) => {
    form.classList.remove("over");
    if (!event.dataTransfer.types.includes("Files") || event.target.name === "labels") return;
    event.preventDefault();
    try {
      const files = (await dropped(event.dataTransfer)).flat();
      const all = new DataTransfer();
      for (const file of [...input.files, ...files]) all.items.add(file);
      input.files = all.files;
      weigh();
    } catch {
      say("That could not be read. Choose it with a button instead.", true);
    }
  });
  form.addEventListener("change", (event) => event.target.type === "file" && weigh());
  window.addEventListener("pageshow", rest);

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (!weigh()) return;
    const request = new XMLHttpRequest(); // Unlike fetch, it tells how much has been sent.
    request.upload.onprogress = ({ loaded, total }) => (bar.value = loaded / total);
    request.upload.onload = () => {
      bar.removeAttribute("value");
      say("Checking…");
    };
    request.onloadend = () => {
      // Once the files are there, they are not sent again because the server was busy.
      if (request.responseURL && request.responseURL !== form.action) {
        return location.assign(request.responseURL);
      }
      const cause = causeIn(request.responseText);
      say(cause ?? "The files could not be sent. If one has changed, choose it again.", true);
      rest();
    };
    request.open("POST", form.action);
    request.send(new FormData(form));
    button.disabled = true;
    bar.hidden = false;
    say("Sending…");
  });
}

/** What is added must be what was checked, and only once. */
function setUpConfirm(form) {
  const add = form.querySelector(".primary");
  const hold = (why) => {
    add.disabled = true;
    form.querySelector("[role=status]").textContent = why;
  };
  if (!add) return;
  document.querySelector("#choices").addEventListener("input", () => hold("Check again first."));
  form.addEventListener("submit", (event) => event.submitter === add && hold("Storing…"));
}

async function follow(stage) {
  while ("busy" in stage.dataset) {
    await promised((wake) => setTimeout(wake, POLL_MS));
    const fresh = await fetchPage(location).catch(({ status }) => {
      if (status === 404) location.reload(); // It has been withdrawn.
    });
    const [now, details] = ["#stage", "#progress"].map((one) => fresh?.querySelector(one));
    if (!now) continue; // The server is busy or restarting, and the jobs are safe in its queue.
    if (stage.textContent !== now.textContent) stage.textContent = now.textContent;
    stage.toggleAttribute("data-busy", "busy" in now.dataset);
    const shown = document.querySelector("#progress");
    if (!shown.isEqualNode(details)) shown.replaceWith(details);
  }
}

document.querySelectorAll("#upload").forEach(setUpUpload);
document.querySelectorAll("#confirm").forEach(setUpConfirm);
document.querySelectorAll("#stage").forEach(follow);
