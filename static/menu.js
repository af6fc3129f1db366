// Makes a menu of each popover of the class "menu": it opens beside the button that names it in popovertarget, the
// arrow keys move through it, and choosing an item closes it, unless the item is inside an element with data-stay.
{
  const gap = 6;
  let opener = null;

  const items = (menu) => [...menu.querySelectorAll("button, a[href], input")].filter((e) => !e.disabled && e.checkVisibility());

  // place puts a menu below its button, or above if there is more room there, and keeps it inside the window.
  const place = (menu) => {
    const button = opener?.popoverTargetElement === menu ? opener : document.querySelector(`[popovertarget="${CSS.escape(menu.id)}"]`);
    if (!button) return;
    const px = (length) => `${length / (menu.currentCSSZoom ?? 1)}px`;
    Object.assign(menu.style, { inset: "0 auto auto 0", margin: 0, maxHeight: "" });
    const at = button.getBoundingClientRect();
    const { width, height } = menu.getBoundingClientRect();
    const { clientWidth, clientHeight } = document.documentElement;
    const [above, below] = [at.top - 2 * gap, clientHeight - at.bottom - 2 * gap];
    const down = height <= below || below >= above;
    const left = at.left + width + gap > clientWidth || at.left > clientWidth * 0.7 ? at.right - width : at.left;
    Object.assign(menu.style, {
      left: px(Math.max(gap, left)),
      top: px(down ? at.bottom + gap : at.top - gap - Math.min(height, above)),
      maxHeight: px(down ? below : above),
    });
  };

  addEventListener("click", ({ target }) => (opener = target.closest?.("[popovertarget]") ?? opener), true);

  addEventListener("beforetoggle", ({ target, newState }) => {
    if (newState === "open" && target.matches(".menu")) requestAnimationFrame(() => place(target));
  }, true);

  addEventListener("toggle", ({ target, newState }) => {
    if (newState === "open" && target.matches(".menu") && !target.contains(document.activeElement)) {
      items(target)[0]?.focus({ preventScroll: true });
    }
  }, true);

  addEventListener("click", ({ target }) => {
    const item = target.closest?.(".menu[popover] :is(button, a[href])");
    if (item && !item.closest("[data-stay]")) item.closest(".menu").togglePopover(false);
  });

  addEventListener("keydown", (event) => {
    const menu = event.target.closest?.(".menu[popover]");
    if (!menu || event.defaultPrevented) return;
    const all = items(menu);
    const now = all.indexOf(event.target);
    const ends = event.target.matches("input") ? {} : { Home: 0, End: -1 };
    const next = { ArrowDown: (now + 1) % all.length, ArrowUp: Math.max(now, 0) - 1, ...ends }[event.key];
    if (next !== undefined) {
      event.preventDefault();
      all.at(next)?.focus();
    }
  });
}
