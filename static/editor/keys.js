// The keys that every editor has.
import { defaultKeymap, historyKeymap } from "@codemirror/commands";
import { Prec } from "@codemirror/state";
import { keymap } from "@codemirror/view";
import { blockID, page } from "./page.js";

// Tab indents and completes in a cell, which would trap someone who is only tabbing through the page. So from a Tab
// that was pressed elsewhere until the next other key or click, cells leave Tab alone.
let tabbing = false;
export const isTabbingThrough = () => tabbing;
addEventListener("pointerdown", () => (tabbing = false), true);
addEventListener(
  "keydown",
  ({ key, target }) => {
    if (key !== "Shift") tabbing = key === "Tab" && (tabbing || !target.closest?.(".cm-content"));
  },
  true,
);

const tell = (view, event, text = "") => (page.notify(event, view.state.facet(blockID), text), true);

// action returns a command that changes or runs something, which a reader's key does not.
const action = (event, text = () => "") => (view) => view.state.readOnly || tell(view, event, text(view.state));

// past returns a command that reports an arrow which would leave the row on which the text starts or ends.
const past = (event, edgeOf) => (view) => {
  const { empty, head, assoc } = view.state.selection.main;
  const [caret, edge] = [view.coordsAtPos(head, assoc || 1), view.coordsAtPos(edgeOf(view.state.doc))];
  return empty && Boolean(caret && edge) && Math.abs(caret.top - edge.top) < view.defaultLineHeight / 2 && tell(view, event);
};

const split = action("split", (state) => state.sliceDoc(0, state.selection.main.head));

export const keys = [
  Prec.high(
    keymap.of([
      { key: "Shift-Enter", run: action("advance") },
      { key: "Mod-Enter", run: action("run") },
      { key: "Ctrl-Enter", run: action("run") },
      { key: "Alt-Enter", run: action("run-insert") },
      { key: "Ctrl-Shift--", run: split },
      { key: "Ctrl-_", run: split },
      { key: "Escape", run: (view) => tell(view, "leave") },
      { key: "ArrowUp", run: past("above", () => 0) },
      { key: "ArrowDown", run: past("below", (doc) => doc.length) },
    ]),
  ),
  keymap.of([...defaultKeymap, ...historyKeymap]),
];
