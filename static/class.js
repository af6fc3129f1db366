// The instructor's page. The server draws it; this takes it again every two seconds, and sends the actions.
import { all, ask, base, byId, filter, make, noAnswer, notify } from "./lists.js";

const page = `${base}/class`;
const post = (route, fields) => ask(`${page}/${route}`, { method: "POST", body: new URLSearchParams(fields) });
const refusal = ({ title, text }) => `${title}. ${text}`;

// Keeping the page current.

// morph makes a node's children like another's. It keeps every element that it can, and with that the focus, a
// tooltip, and a button that is being pressed.
function morph(shown, fresh) {
  const children = [...fresh.childNodes];
  children.forEach((child, i) => {
    const old = shown.childNodes[i];
    if (!old) return shown.append(child);
    if (old.nodeName !== child.nodeName || old.dataset?.student !== child.dataset?.student) return old.replaceWith(child);
    if (old.isEqualNode(child)) return;
    if (!old.attributes) return void (old.nodeValue = child.nodeValue);
    for (const name of old.getAttributeNames()) if (!child.hasAttribute(name)) old.removeAttribute(name);
    for (const { name, value } of child.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    morph(old, child);
  });
  while (shown.childNodes.length > children.length) shown.lastChild.remove();
}

let refreshes = 0;

async function refresh() {
  const turn = ++refreshes;
  const response = await fetch(page + location.search, { signal: AbortSignal.timeout(10000) }).catch(() => null);
  const text = response?.ok ? await response.text().catch(() => "") : "";
  if (turn !== refreshes) return;
  byId("offline").hidden = Boolean(text);
  byId("offline").lastChild.textContent = text ? "" : `What is shown is out of date. ${noAnswer}`;
  for (const part of new DOMParser().parseFromString(text, "text/html").querySelectorAll("[data-live]")) morph(byId(part.id), part);
  filter();
}

function follow(notebook) {
  history.replaceState(null, "", notebook ? `?${new URLSearchParams({ notebook })}` : page);
  return refresh();
}

async function poll() {
  if (!document.hidden) await refresh();
  setTimeout(poll, 2000);
}

byId("followed").onchange = ({ target }) => follow(target.value);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
setTimeout(poll, 2000);

// The actions.

function report(answer) {
  notify(answer.ok ? [answer.text, ...(answer.notes ?? [])].join(" ") : refusal(answer), { failed: !answer.ok, lasting: !answer.ok || answer.notes });
  refresh();
}

byId("reread").onclick = async () => report(await post("roster"));
for (const button of all("[data-closes]")) button.onclick = () => button.closest("dialog").close();

byId("students").onclick = async ({ target }) => {
  const button = target.closest("button");
  if (!button || button.ariaDisabled === "true") return;
  const { student, name } = button.parentElement.dataset;
  if (button.name === "stop") return report(await post(`stop/${student}`));
  const answer = await ask(`${page}/link/${student}`);
  if (!answer.ok) return report(answer);
  byId("link").dataset.student = student;
  byId("link-title").textContent = `The link of ${name}`;
  byId("link").showModal();
  showLink(answer);
};

// A student's link.

const address = byId("address").firstChild;

function showLink(answer) {
  byId("link-news").textContent = answer.ok ? answer.text || (answer.url ? "" : "The link is revoked.") : refusal(answer);
  if (!answer.ok) return;
  address.value = answer.url ?? "";
  byId("address").hidden = byId("revoke").hidden = !answer.url;
  byId(answer.url ? "copy" : "renew").focus();
}

for (const action of ["revoke", "renew"]) {
  byId(action).onclick = async ({ detail }) => {
    if (detail > 1) return; // A double click is one wish.
    showLink(await post(`${action}/${byId("link").dataset.student}`));
    refresh();
  };
}

// This does without navigator.clipboard, which is missing where the page is neither on https nor on this machine.
byId("copy").onclick = () => {
  address.focus();
  address.select();
  byId("link-news").textContent = document.execCommand("copy") ? "Copied." : "The address is selected. Press Ctrl-C to copy it.";
};

// Handing out.

const handout = byId("handout").querySelector("form");
const { notebook } = handout.elements;
const send = handout.querySelector(".primary");

async function preview() {
  const choice = notebook.value;
  send.disabled = true;
  const answer = await ask(`${page}/handout?${new URLSearchParams({ notebook: choice })}`);
  if (choice !== notebook.value) return;
  const say = (textContent, className = "") => make("p", { textContent, className });
  const file = ({ name }) => {
    const label = make("label");
    label.append(make("input", { type: "checkbox", checked: true, value: name }), make("code", { textContent: name }));
    return label;
  };
  const marks = answer.stripped ? "The marked solutions and hidden checks are taken out." : "It has no marked solutions, so it goes as it is.";
  const files = answer.files ? [say("It names these files, which students will be able to read:"), ...answer.files.map(file)] : [];
  byId("preview").replaceChildren(...(answer.ok ? [say(marks), ...files, ...(answer.notes ?? []).map((note) => say(note, "caution"))] : []));
  byId("handout-error").textContent = answer.ok ? "" : refusal(answer);
  send.disabled = !answer.ok;
}

byId("hand").onclick = async () => {
  const answer = await ask(`${page}/notebooks`);
  if (!answer.ok) return report(answer);
  const group = ([label, names]) => {
    const options = make("optgroup", { label });
    options.append(...names.map((name) => new Option(name.replace(/^builtin:(handouts\/)?|\.pith\.md$/g, ""), name)));
    return options;
  };
  const labs = answer.builtin.filter((name) => name.startsWith("builtin:handouts/"));
  const others = answer.builtin.filter((name) => !labs.includes(name));
  notebook.replaceChildren(...[["Your notebooks", answer.own], ["Built-in labs", labs], ["Examples", others]].filter(([, names]) => names?.length).map(group));
  byId("preview").replaceChildren();
  byId("handout").showModal();
  preview();
};

notebook.onchange = preview;

handout.onsubmit = async (event) => {
  event.preventDefault();
  send.disabled = true;
  const kept = all("#preview input:not(:checked)").map(({ value }) => ["keep", value]);
  const answer = await post("handout", [["notebook", notebook.value], ...kept]);
  send.disabled = false;
  if (!answer.ok) return void (byId("handout-error").textContent = refusal(answer));
  byId("handout").close();
  await follow("");
  byId("followed").selectedIndex = 0;
  report(answer);
};
