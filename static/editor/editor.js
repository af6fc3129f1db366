// CodeMirror for the page, as the global pithEditor.
//
// An element may be thrown away while its block lives on, so the editors are kept here, by block ID, and are moved into
// whichever element shows their block. What to complete and explain is decided in Go, by internal/assist. Colours are
// in ../css/editor.css.
import { history } from "@codemirror/commands";
import { EditorState } from "@codemirror/state";
import { EditorView, tooltips } from "@codemirror/view";
import { assistance } from "./assist.js";
import { keys } from "./keys.js";
import { highlight, markdown, starlark } from "./languages.js";
import { blockID, blurred, page } from "./page.js";
import { problems, showProblem } from "./problem.js";
import { exchange, sharedText } from "./text.js";

const nonce = document.currentScript.nonce;
const editors = new Map();
const extensionsByKind = { cell: [assistance, starlark, problems], prose: markdown };

// tips holds the tooltips of all the editors, where no block can clip them.
const tips = Object.assign(document.createElement("div"), { className: "editor-tips" });

// Where text is typed over a coloured selection, Chromium would keep the colour in a style attribute, which the content
// security policy forbids. So the editor makes that change itself.
function typeOver({ inputType, data }, view) {
  const { state } = view;
  const { from, to } = state.selection.main;
  if (inputType !== "insertText" || data === null || from === to || state.readOnly) return false;
  const typing = () => state.update(state.replaceSelection(data), { userEvent: "input.type", scrollIntoView: true });
  if (!state.facet(EditorView.inputHandler).some((handle) => handle(view, from, to, data, typing))) view.dispatch(typing());
  return true;
}

const common = [
  EditorView.cspNonce.of(nonce),
  EditorView.lineWrapping,
  EditorView.cursorScrollMargin.of({ x: 5, y: 92 }), // This keeps the caret clear of the page's bars.
  EditorView.domEventHandlers({ beforeinput: typeOver }),
  tooltips({ parent: tips }),
  history(),
  keys,
  sharedText,
  EditorView.focusChangeEffect.of((_, focusing) => (focusing ? null : blurred.of(true))),
  EditorView.domEventObservers({ focus: (_, view) => page.notify("focus", view.state.facet(blockID), "") }),
];

function create(id, kind, text, readOnly) {
  if (!tips.isConnected) document.body.append(tips);
  return new EditorView({ doc: text, extensions: [blockID.of(id), EditorState.readOnly.of(readOnly), extensionsByKind[kind], common] });
}

const viewOf = (id) => editors.get(id)?.view;

window.pithEditor = {
  // listen sets the function that is told (event, id, text) of the keys that are the page's business.
  listen(notify) {
    page.notify = notify;
  },

  // connect sets the other functions of page.js.
  connect(functions) {
    Object.assign(page, functions);
  },

  // show puts a block's editor into an element, with that problem underlined. The text is for an editor that is new.
  show(host, id, kind, text, readOnly, problem) {
    if (editors.get(id)?.kind !== kind) {
      this.drop(id);
      editors.set(id, { kind, view: create(id, kind, text, readOnly) });
    }
    const view = viewOf(id);
    if (view.dom.parentNode !== host) host.replaceChildren(view.dom);
    if (kind === "cell") showProblem(view, problem);
  },

  // exchange takes the text that the page has for a block, and returns it with what has been typed since.
  exchange(id, text) {
    return editors.has(id) ? exchange(viewOf(id), text) : text;
  },

  // focus puts the caret in an editor: at its "start", at its "end", or where it was.
  focus(id, where) {
    const view = viewOf(id);
    if (!view) return;
    const anchor = { start: 0, end: view.state.doc.length }[where];
    view.focus();
    view.dispatch({ selection: anchor === undefined ? undefined : { anchor }, scrollIntoView: true });
  },

  // focused returns the ID of the block whose editor has the focus, or "".
  focused() {
    return [...editors].find(([, { view }]) => view.dom.contains(document.activeElement))?.[0] ?? "";
  },

  // beforeCaret returns the text that precedes an editor's caret, whether or not it has the focus.
  beforeCaret(id) {
    const state = viewOf(id)?.state;
    return state?.sliceDoc(0, state.selection.main.head) ?? "";
  },

  highlight,

  drop(id) {
    viewOf(id)?.destroy();
    editors.delete(id);
  },
};
