// The home page. The server draws its lists, and its forms work as they are; this sends them without leaving the page,
// shows what came of that in place, and then takes the lists from the server again.
import { all, ask, base, byId, filter, notify } from "./lists.js";

// The lists.

const spans = [["day", 86400], ["hour", 3600], ["minute", 60]];
const relative = new Intl.RelativeTimeFormat("en", { numeric: "auto" });

function ago(date) {
  const seconds = (Date.now() - date) / 1000;
  if (seconds < -60 || seconds > 7 * 86400) return date.toLocaleDateString("en-GB", { dateStyle: "medium" });
  const [unit, length] = spans.find(([, length]) => seconds >= length) ?? [];
  return unit ? relative.format(-Math.floor(seconds / length), unit) : "just now";
}

// A data folder takes a while to add up, so each is asked about once, and one at a time.
const sizes = new Map();
let measuring = Promise.resolve();

async function measure(row) {
  const key = row.dataset.measure + row.querySelector("time").dateTime;
  if (!sizes.has(key)) sizes.set(key, (measuring = measuring.then(() => ask(row.dataset.measure))));
  const { ok, size, files } = await sizes.get(key);
  if (ok) row.querySelector("small").textContent = `Data · ${size} · ${files}`;
}

function decorate() {
  for (const time of all("time")) {
    const date = new Date(time.dateTime);
    [time.textContent, time.title] = [ago(date), date.toLocaleString()];
  }
  all("[data-measure]").forEach(measure);
  filter();
}

// drawn has each list as the server last sent it, so that one which has not changed is left alone.
const drawn = new Map(all("[data-live]").map((list) => [list.id, list.innerHTML]));
let refreshes = 0;

export async function refresh() {
  const turn = ++refreshes;
  const text = await fetch(`${base}/`).then((response) => (response.ok ? response.text() : "")).catch(() => "");
  if (turn !== refreshes) return;
  const nameOf = (control) => control.ariaLabel ?? control.href;
  for (const list of new DOMParser().parseFromString(text, "text/html").querySelectorAll("[data-live]")) {
    if (drawn.get(list.id) === list.innerHTML) continue;
    const shown = byId(list.id);
    const focused = shown.contains(document.activeElement) && nameOf(document.activeElement);
    drawn.set(list.id, list.innerHTML);
    shown.replaceChildren(...list.childNodes);
    [...shown.querySelectorAll("a, button")].find((control) => nameOf(control) === focused)?.focus();
  }
  decorate();
}

// The actions.

const running = 423;
let acting = false;

// act sends an action, and shows what came of it. A form may name the element for its errors, or open the notebook.
async function act(address, fields, { errors, opens } = {}) {
  if (acting) return;
  acting = true;
  const answer = await ask(address, { method: "POST", body: new URLSearchParams(fields) });
  if (answer.ok && opens !== undefined) {
    location.assign(answer.link);
    setTimeout(() => (acting = false), 1000);
    return;
  }
  if (answer.ok) byId("rename").close();
  await refresh();
  acting = false;

  if (answer.ok) {
    const text = [answer.text, ...(answer.notes ?? [])].join(" ");
    notify(text, answer.undo ? { offer: "Undo", accept: () => act(answer.undo) } : { lasting: answer.notes });
    all("[data-path]").find((row) => row.dataset.path === answer.notebook)?.querySelector("a").focus();
  } else if (errors) {
    byId(errors).textContent = `${answer.title}. ${answer.text}`;
    if (answer.status === running) offerToInterrupt(true);
  } else {
    const offer = answer.status === running && "Interrupt and delete";
    notify(`${answer.title}. ${answer.text}`, { failed: true, offer, accept: () => act(address, { interrupt: "yes" }) });
  }
}

const renaming = byId("rename").querySelector("form");

function offerToInterrupt(offered) {
  renaming.elements.interrupt.value = offered ? "yes" : "";
  renaming.querySelector(".primary").textContent = offered ? "Interrupt and rename" : "Rename";
}

addEventListener("submit", (event) => {
  event.preventDefault();
  const form = event.target;
  act(event.submitter?.getAttribute("formaction") ?? form.action, new FormData(form), form.dataset);
});

addEventListener("click", (event) => {
  // By the second click of a double click, another row may have moved under the pointer.
  if (event.detail > 1 && event.target.closest(".acts")) return event.preventDefault();
  const button = event.target.closest("[data-rename]");
  if (!button) return;
  [renaming.action, renaming.elements.name.value, byId("rename-error").textContent] = [button.dataset.rename, button.value, ""];
  offerToInterrupt(false);
  byId("rename").showModal();
  renaming.elements.name.select();
});
renaming.querySelector("[type=button]").onclick = () => byId("rename").close();
for (const form of all("[data-errors]")) form.oninput = () => (byId(form.dataset.errors).textContent = "");

// The lists are taken again when the page is come back to, and now and then while a notebook runs or a handout may come.
document.addEventListener("visibilitychange", () => document.hidden || refresh());
setInterval(() => (!document.hidden && document.querySelector(".badge.running, [data-student]") ? refresh() : decorate()), 5000);
decorate();
