// Keeps an editor's text and the page's in step.
//
// Either may change before it hears of the other's change: a key here, another tab's edit there. So neither text ever
// replaces the other. The editor remembers the text that they last agreed on and what was typed since, and an exchange
// lays the page's changes under those.
import { diff } from "@codemirror/merge";
import { Annotation, ChangeSet, StateField, Transaction } from "@codemirror/state";
import { EditorView } from "@codemirror/view";
import { blockID, page } from "./page.js";

const exchanged = Annotation.define();

const agree = (doc) => ({ agreed: doc, typed: ChangeSet.empty(doc.length) });

const unseen = StateField.define({
  create: (state) => agree(state.doc),
  update(value, transaction) {
    if (transaction.annotation(exchanged)) return agree(transaction.newDoc);
    return transaction.docChanged ? { ...value, typed: value.typed.compose(transaction.changes) } : value;
  },
});

// isTyping reports whether a transaction is a change that was made in this editor.
export const isTyping = (transaction) => transaction.docChanged && !transaction.annotation(exchanged);

export const sharedText = [
  unseen,
  EditorView.updateListener.of(({ transactions, state }) => {
    // Go may answer at once, and the other listeners should first see this update.
    if (transactions.some(isTyping)) queueMicrotask(() => page.changed(state.facet(blockID)));
  }),
];

// exchange takes in the page's text, and returns what both now have.
export function exchange(view, text) {
  const { agreed, typed } = view.state.field(unseen);
  const before = agreed.toString();
  if (before !== text || !typed.empty) {
    const spans = before === text ? [] : diff(before, text, { scanLimit: 2000 });
    const theirs = ChangeSet.of(spans.map((s) => ({ from: s.fromA, to: s.toA, insert: text.slice(s.fromB, s.toB) })), before.length);
    view.dispatch({ changes: theirs.map(typed), annotations: [exchanged.of(true), Transaction.addToHistory.of(false)] });
  }
  return view.state.doc.toString();
}
