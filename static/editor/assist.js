// Completion, signature help and hover help. Go answers the questions; this draws the answers and binds the keys.
import { acceptCompletion, autocompletion, closeCompletion, completionStatus, moveCompletionSelection, pickedCompletion, startCompletion } from "@codemirror/autocomplete";
import { indentLess, indentMore } from "@codemirror/commands";
import { Prec, StateEffect, StateField } from "@codemirror/state";
import { EditorView, hoverTooltip, keymap, showTooltip } from "@codemirror/view";
import { isTabbingThrough } from "./keys.js";
import { ask, blurred, effectOf, element } from "./page.js";
import { touches, underlined } from "./problem.js";
import { isTyping } from "./text.js";

const prose = (className, text) => element("p", className, ...text.split("`").map((part, i) => (i % 2 ? element("code", "", part) : part)));

// signature draws a function's parameters. Of a long list it keeps the first few, and those around the current one.
function signature({ title, callable, parameters = [], current }, most) {
  const kept = (i) => parameters.length <= most + 1 || i < (current < most - 1 ? most : most - 3) || Math.abs(i - current) <= 1;
  const parts = parameters.flatMap((text, i) => (kept(i) ? [element(i === current ? "mark" : "span", "", text)] : kept(i - 1) ? ["…"] : []));
  const list = callable ? ["(", ...parts.flatMap((part, i) => (i ? [", ", part] : [part])), ")"] : [];
  return element("div", "signature", element("b", "", title), ...list);
}

// card draws an assist.Help. A brief one leaves out what the function does.
function card(help, { brief = false, most = 8 } = {}) {
  const paragraphs = [help.argument && prose("argument", help.argument), !brief && help.text && prose("", help.text)];
  return element("div", brief ? "tip brief" : "tip", signature(help, most), ...paragraphs.filter(Boolean));
}

// complete returns the completion at the caret, in CodeMirror's form.
function complete({ state, pos, explicit }) {
  const answer = state.readOnly ? null : ask(explicit ? "options" : "suggestions", state, pos);
  if (!answer?.options?.length) return null;
  const { typed, rest, options } = answer;
  return {
    from: pos - typed.length,
    filter: false,
    update: (_result, _from, _to, context) => complete({ state: context.state, pos: context.pos, explicit }),
    getMatch({ label }) {
      const at = label.toLowerCase().indexOf(typed.toLowerCase());
      return typed && at >= 0 ? [at, at + typed.length] : [];
    },
    options: options.map(({ label, suffix = "", more, kind, detail, help }) => ({
      label,
      detail,
      type: kind,
      more,
      info: help && (help.text || help.parameters) ? () => card(help) : undefined,
      apply(view, option, from, to) {
        const insert = label + suffix;
        view.dispatch({
          changes: { from, to: to + rest.length, insert },
          selection: { anchor: from + insert.length },
          userEvent: "input.complete",
          annotations: pickedCompletion.of(option),
        });
      },
    })),
  };
}

const isOpen = (state) => completionStatus(state) === "active";

// picking says that the person asked for the list or moved in it. Only then is Enter a choice, and not a new line.
const pick = StateEffect.define();
const picking = StateField.define({
  create: () => false,
  update: (value, transaction) => Boolean(effectOf(transaction, pick)) || (value && !transaction.docChanged && !transaction.selection),
});
const picks = (command) => (view) => command(view) && (view.dispatch({ effects: pick.of(true) }), true);

// help holds the card above the caret, or null. It is brief while a call is typed, and whole when it was asked for.
const setHelp = StateEffect.define();
const help = StateField.define({
  create: () => null,
  update(value, transaction) {
    if (effectOf(transaction, blurred)) return null;
    const set = effectOf(transaction, setHelp);
    if (set) return set.value;
    return value && transaction.docChanged ? { ...value, pos: transaction.changes.mapPos(value.pos) } : value;
  },
  provide: (field) => showTooltip.from(field, (value) => value && { pos: value.pos, above: true, create: value.create }),
});

function showHelp(view, answer, asked) {
  const [now, key] = [view.state.field(help), JSON.stringify([answer, asked])];
  const line = view.state.doc.lineAt(view.state.selection.main.head);
  const pos = line.from + line.text.search(/\S|$/);
  if (answer ? now?.key === key && now.pos === pos : !now) return;
  const create = () => ({ dom: card(answer, asked ? { most: Infinity } : { brief: true, most: 6 }), offset: { x: 0, y: 4 } });
  view.dispatch({ effects: setHelp.of(answer && { key, asked, pos, create }) });
}

const followCaret = EditorView.updateListener.of(({ view, state, transactions, selectionSet }) => {
  if (!transactions.some(isTyping) && !(selectionSet && state.field(help))) return;
  queueMicrotask(() => showHelp(view, view.hasFocus ? ask("signature", view.state, view.state.selection.main.head) : null, Boolean(view.state.field(help)?.asked)));
});

// askForHelp explains the function that the caret touches, or else the call that it is in, or else any other name.
function askForHelp(view) {
  const { head } = view.state.selection.main;
  const name = ask("describe", view.state, head);
  const answer = name?.callable ? name : (ask("signature", view.state, head) ?? name);
  showHelp(view, answer, true);
  if (answer) view.dispatch({ effects: EditorView.announce.of([answer.title, answer.argument, answer.text].filter(Boolean).join(". ")) });
  return true;
}

// afterCode reports whether the caret follows something on its line. Elsewhere Tab and Shift-Tab indent, as in Jupyter.
function afterCode({ selection: { main }, doc }) {
  return main.empty && /\S/.test(doc.sliceString(doc.lineAt(main.head).from, main.head));
}

function tab(view) {
  const { state } = view;
  if (state.readOnly || isTabbingThrough()) return false;
  if (acceptCompletion(view)) return true;
  if (!afterCode(state)) return indentMore(view);
  const pos = state.selection.main.head;
  const found = complete({ state, pos, explicit: true });
  if (found?.options.length === 1) found.options[0].apply(view, found.options[0], found.from, pos);
  else if (found) picks(startCompletion)(view);
  return true;
}

function shiftTab(view) {
  if (view.state.readOnly || isTabbingThrough()) return false;
  const { main } = view.state.selection;
  const atMargin = main.empty && view.state.doc.lineAt(main.head).text.search(/\S/) === 0;
  return afterCode(view.state) || atMargin ? askForHelp(view) : indentLess(view);
}

// escape closes a list, or help that was asked for. Help that came by itself does not hold up leaving the cell.
function escape(view) {
  if (isOpen(view.state)) return closeCompletion(view);
  const asked = view.state.field(help)?.asked;
  showHelp(view, null);
  return Boolean(asked);
}

// putAway closes the list and the help. It is a command that leaves its key to the next.
function putAway(view) {
  closeCompletion(view);
  showHelp(view, null);
  return false;
}

export const assistance = [
  autocompletion({
    override: [complete],
    defaultKeymap: false,
    interactionDelay: 0,
    activateOnCompletion: (option) => option.more,
    tooltipClass: (state) => (state.field(picking) ? "picking" : ""),
  }),
  picking,
  help,
  followCaret,
  hoverTooltip(
    ({ state }, at) => {
      const word = state.wordAt(at);
      const answer = word && !touches(underlined(state), at) && ask("describe", state, at);
      return answer ? { pos: word.from, end: word.to, above: true, create: () => ({ dom: card(answer) }) } : null;
    },
    { hoverTime: 500, hideOnChange: true, hideOn: (transaction) => effectOf(transaction, setHelp) },
  ),
  Prec.highest(
    keymap.of([
      { key: "Tab", run: tab, shift: shiftTab },
      { key: "Enter", run: (view) => view.state.field(picking) && acceptCompletion(view) },
      { key: "Escape", run: escape },
      { key: "Ctrl-Space", run: picks(startCompletion) },
      { key: "ArrowDown", run: picks(moveCompletionSelection(true)) },
      { key: "ArrowUp", run: picks(moveCompletionSelection(false)) },
      { key: "PageDown", run: picks(moveCompletionSelection(true, "page")) },
      { key: "PageUp", run: picks(moveCompletionSelection(false, "page")) },
      ...["Shift-Enter", "Mod-Enter", "Ctrl-Enter", "Alt-Enter"].map((key) => ({ key, run: putAway })),
    ]),
  ),
];
