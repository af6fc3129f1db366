// What the editors know of the page.
import { Facet, StateEffect } from "@codemirror/state";

export const blockID = Facet.define({ combine: (ids) => ids[0] });

// blurred marks the transaction in which an editor loses the focus.
export const blurred = StateEffect.define();

export const effectOf = (transaction, type) => transaction.effects.find((effect) => effect.is(type));

// page holds the functions that Go provides.
export const page = {
  // notify is told (event, id, text) of keys such as Shift-Enter.
  notify() {},
  // changed is told the ID of a block in which something was typed. Go then calls exchange.
  changed() {},
  // ask takes (question, id, the text before a place, the text after it), and returns JSON.
  ask: () => "null",
};

export const ask = (question, state, at) => JSON.parse(page.ask(question, state.facet(blockID), state.sliceDoc(0, at), state.sliceDoc(at)));

// element makes an element. Strings among its children stay text.
export function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}
