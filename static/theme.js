// Remembers how this browser likes Pith to look, as the global pithLook. Each choice is a data attribute of the html
// element, which the style sheets read. Every page loads this before it is drawn, so none flashes in the other theme.
{
  const root = document.documentElement;
  const show = (name, value) => (value ? (root.dataset[name] = value) : delete root.dataset[name]);
  const restore = (names) => {
    try {
      for (const name of names) show(name, localStorage.getItem(`pith-${name}`));
    } catch {
      // A browser that refuses storage gets the defaults.
    }
  };
  restore(["theme", "text", "panel"]);
  addEventListener("storage", () => {
    restore(["theme", "text"]); // Each tab has its own panel.
    dispatchEvent(new Event("pithlook"));
  });

  window.pithLook = {
    // get returns a choice, or "" for the default.
    get: (name) => root.dataset[name] ?? "",

    set(name, value) {
      show(name, value);
      try {
        localStorage.setItem(`pith-${name}`, value);
      } catch {
        // The choice then lasts as long as the page.
      }
    },
  };
}
