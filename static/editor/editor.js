// CodeMirror for the page, as the global pithEditor.
//
// go-app matches elements by position, so an element may come to stand for another block. The editors therefore live
// here, by block ID, and are moved into whichever element shows their block. Colours are in ../css/notebook.css.
import { closeBrackets, closeBracketsKeymap } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap, indentWithTab } from "@codemirror/commands";
import { pythonLanguage } from "@codemirror/lang-python";
import { bracketMatching, indentOnInput, indentUnit, syntaxHighlighting } from "@codemirror/language";
import { Annotation, StateEffect, StateField, Transaction } from "@codemirror/state";
import { Decoration, EditorView, keymap, lineNumbers, placeholder } from "@codemirror/view";
import { classHighlighter } from "@lezer/highlight";

const nonce = document.currentScript.nonce;
const views = new Map();
let notify = () => {};

// fromServer marks a change that the page already knows of.
const fromServer = Annotation.define();

// errorLine holds the number of the line to mark, or 0.
const setErrorLine = StateEffect.define();
const errorLine = StateField.define({
  create: () => 0,
  update: (line, transaction) => transaction.effects.find((e) => e.is(setErrorLine))?.value ?? line,
});
const errorMark = EditorView.decorations.compute([errorLine, "doc"], (state) => {
  const line = Math.min(state.field(errorLine), state.doc.lines);
  return line ? Decoration.set(Decoration.line({ class: "error-line" }).range(state.doc.line(line).from)) : Decoration.none;
});

const extensionsByKind = {
  cell: [
    pythonLanguage,
    syntaxHighlighting(classHighlighter),
    lineNumbers(),
    bracketMatching(),
    closeBrackets(),
    indentOnInput(),
    indentUnit.of("    "),
    keymap.of([...closeBracketsKeymap, indentWithTab]),
    placeholder("Type Starlark, then press Shift-Enter"),
    EditorView.contentAttributes.of({ "aria-label": "Cell" }),
  ],
  prose: [placeholder("Type Markdown, then press Shift-Enter"), EditorView.contentAttributes.of({ "aria-label": "Text" })],
};

function create(id, kind, text) {
  const key = (name, event) => ({ key: name, run: () => (notify(event, id, ""), true) });
  return new EditorView({
    doc: text,
    extensions: [
      EditorView.cspNonce.of(nonce),
      keymap.of([key("Shift-Enter", "advance"), key("Mod-Enter", "run"), key("Escape", "leave")]),
      extensionsByKind[kind],
      EditorView.lineWrapping,
      history(),
      keymap.of([...defaultKeymap, ...historyKeymap]),
      errorLine,
      errorMark,
      EditorView.updateListener.of((update) => {
        if (update.docChanged && !update.transactions.every((t) => t.annotation(fromServer))) {
          notify("change", id, update.state.doc.toString());
        }
      }),
    ],
  });
}

// difference returns the one change that turns before into after, so that a caret outside it stays where it is.
function difference(before, after) {
  const shorter = Math.min(before.length, after.length);
  let from = 0;
  let tail = 0;
  while (from < shorter && before[from] === after[from]) from++;
  while (tail < shorter - from && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  return { from, to: before.length - tail, insert: after.slice(from, after.length - tail) };
}

window.pithEditor = {
  // listen sets the function that is told (event, id, text) of changes and keys.
  listen(listener) {
    notify = listener;
  },

  // show puts a block's editor into an element, with that text and that line marked.
  show(host, id, kind, text, line) {
    if (!views.has(id)) views.set(id, create(id, kind, text));
    const view = views.get(id);
    if (view.dom.parentNode !== host) host.replaceChildren(view.dom);
    const shown = view.state.doc.toString();
    if (shown !== text) {
      view.dispatch({ changes: difference(shown, text), annotations: [fromServer.of(true), Transaction.addToHistory.of(false)] });
    }
    if (view.state.field(errorLine) !== line) view.dispatch({ effects: setErrorLine.of(line) });
  },

  focus(id) {
    const view = views.get(id);
    view?.focus();
    view?.dispatch({ scrollIntoView: true });
  },

  // focused returns the ID of the block whose editor has the focus, or "".
  focused() {
    return [...views].find(([, view]) => view.dom.contains(document.activeElement))?.[0] ?? "";
  },

  drop(id) {
    views.get(id)?.destroy();
    views.delete(id);
  },
};
