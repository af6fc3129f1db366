// What the home page and a class's page share: asking the server, the notice, the filter and the choice of theme.

export const base = document.documentElement.dataset.base;
export const byId = (id) => document.getElementById(id);
export const all = (selector) => [...document.querySelectorAll(selector)];
export const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
export const noAnswer = "The server does not answer. Start it again with pith serve, and open the address that it prints.";

// ask returns the server's answer, with its status. A refusal has a title and a text.
export async function ask(address, options) {
  try {
    const response = await fetch(address, { ...options, headers: { Accept: "application/json" } });
    return { ...(await response.json()), ok: response.ok, status: response.status };
  } catch {
    return { ok: false, title: "That did not work", text: noAnswer };
  }
}

export function filter() {
  const plain = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
  const words = plain(byId("filter").value).split(/\s+/);
  const shown = document.querySelector("[name=show]:checked")?.value;
  for (const row of all("[data-words]")) {
    const chosen = !shown || row.dataset.is.split(" ").includes(shown);
    row.hidden = !chosen || !words.every((word) => plain(row.dataset.words).includes(word));
  }
}

let noticeTimer;

// notify says something at the foot of the page, with a button if there is an offer. Only plain good news fades.
export function notify(text, { failed, offer, accept, lasting = failed || offer } = {}) {
  const notice = byId("notice");
  const dismiss = () => notice.replaceChildren();
  const offered = offer ? [make("button", { textContent: offer, onclick: () => (dismiss(), accept()) })] : [];
  notice.classList.toggle("failed", Boolean(failed));
  notice.replaceChildren(make("span", { textContent: text }), ...offered, make("button", { textContent: "×", ariaLabel: "Dismiss", onclick: dismiss }));
  offered[0]?.focus();
  clearTimeout(noticeTimer);
  if (!lasting) noticeTimer = setTimeout(dismiss, 6000);
}

for (const control of all("#filter, [name=show]")) control.oninput = filter;
byId("filter").onkeydown = ({ key, target }) => {
  if (key === "Enter" && target.value) document.querySelector("[data-words]:not([hidden]) :is(a, button)")?.focus();
};
addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.ctrlKey && !event.metaKey && !event.target.matches("input:not([type=radio]), select, dialog *")) {
    event.preventDefault();
    byId("filter").select();
  }
});

const themes = all("#theme button");
for (const choice of themes) choice.onclick = () => pithLook.set("theme", choice.value);
byId("theme").onbeforetoggle = () => themes.forEach((choice) => (choice.ariaPressed = choice.value === pithLook.get("theme")));
