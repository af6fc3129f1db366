// Uploads from the home page, by its button or by dropping. Each file has a card, and they are sent one at a time.
import { refresh } from "./home.js";
import { ask, base, byId, noAnswer } from "./lists.js";

let queue = Promise.resolve();

// send posts a file. Unlike fetch, XMLHttpRequest tells how much has gone.
function send(address, file, signal, progress) {
  return new Promise((resolve) => {
    const request = new XMLHttpRequest();
    request.open("POST", address);
    request.responseType = "json";
    request.setRequestHeader("Accept", "application/json");
    request.upload.onprogress = ({ loaded, total }) => progress(loaded / total);
    request.onloadend = () => {
      const lost = request.status ? `A proxy refused it (${request.status} ${request.statusText}). It may limit the size of uploads.` : noAnswer;
      resolve({ text: lost, ...request.response, ok: request.status === 201 });
    };
    signal.onabort = () => request.abort();
    request.send(file);
  });
}

function upload(file, isFolder) {
  const card = byId("upload-card").content.firstElementChild.cloneNode(true);
  const part = (selector) => card.querySelector(selector);
  const cancelled = new AbortController();
  part("strong").textContent = file.name;
  part(".state").textContent = "Waiting…";
  part("progress").ariaLabel = `Upload of ${file.name}`;
  part("progress").value = 0;
  part(".act").ariaLabel = `Cancel ${file.name}`;
  part(".act").onclick = () => {
    cancelled.abort();
    card.remove();
    byId("upload").focus();
  };
  byId("uploads").append(card);
  card.scrollIntoView({ block: "nearest" });

  const progress = (share) => {
    part("progress").value = share;
    part(".state").textContent = share < 1 ? `${Math.floor(100 * share)}%` : /\.zip$/i.test(file.name) ? "Unpacking…" : "Checking…";
  };
  const finish = (answer) => {
    card.classList.add(answer.ok ? "done" : "failed");
    part("progress").remove();
    part(".icon").className = `icon icon-${answer.ok ? "check" : "note"}`;
    part(".state").textContent = answer.ok ? "Uploaded" : "Not uploaded";
    part(".act").ariaLabel = `Dismiss ${file.name}`;
    part("p").textContent = [answer.text, ...(answer.notes ?? [])].join(" ");
    if (answer.link) Object.assign(part("a"), { href: answer.link, hidden: false });
    if (answer.cell) {
      [part(".next").hidden, part("code").textContent, part("form").action] = [false, answer.cell, answer.start];
      part(".next > button").onclick = ({ target }) => {
        getSelection().selectAllChildren(part("code"));
        // navigator.clipboard is missing where the page is neither on https nor on this machine.
        if (document.execCommand("copy")) target.textContent = "Copied";
      };
    }
  };

  queue = queue.then(async () => {
    const address = `${base}/upload?name=${encodeURIComponent(file.name)}`;
    let answer = isFolder ? { text: "This is a folder. Zip it, and drop the zip file." } : await ask(`${address}&size=${file.size}`);
    if (answer.ok && !cancelled.signal.aborted) answer = await send(address, file, cancelled.signal, progress);
    await refresh();
    finish(answer);
  });
}

byId("upload").onclick = () => byId("chooser").click();
byId("chooser").onchange = ({ target }) => {
  for (const file of target.files) upload(file);
  target.value = "";
};

// Entering an element comes before leaving the last, so the count is zero only outside the window.
let entered = 0;
const onDrag = (name, handle) => addEventListener(name, (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  handle(event.dataTransfer);
  byId("drop").hidden = entered <= 0;
});
onDrag("dragenter", () => entered++);
onDrag("dragleave", () => entered--);
onDrag("dragover", (transfer) => (transfer.dropEffect = "copy"));
onDrag("drop", (transfer) => {
  entered = 0;
  for (const item of transfer.items) {
    if (item.kind === "file") upload(item.getAsFile(), item.webkitGetAsEntry()?.isDirectory);
  }
});

addEventListener("beforeunload", (event) => {
  if (document.querySelector(".upload progress")) event.preventDefault();
});
