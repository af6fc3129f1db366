// Underlines a cell's problem, and shows its message under the pointer, at the caret and on F8.
import { syntaxTree } from "@codemirror/language";
import { Prec, StateEffect, StateField } from "@codemirror/state";
import { Decoration, EditorView, hoverTooltip, keymap, showTooltip, ViewPlugin } from "@codemirror/view";
import { blurred, effectOf, element } from "./page.js";
import { isTyping } from "./text.js";

// settleTime is longer than the server takes to look at a change, in milliseconds.
const settleTime = 600;

const setProblem = StateEffect.define();
const setQuiet = StateEffect.define();

// problem holds the page's { text, line, column }. A line of 0 is no problem.
const problem = StateField.define({
  create: () => ({ text: "", line: 0, column: 0 }),
  update: (value, transaction) => effectOf(transaction, setProblem)?.value ?? value,
});

export function showProblem(view, next) {
  const now = view.state.field(problem);
  if (Object.keys(now).some((key) => now[key] !== next[key])) view.dispatch({ effects: setProblem.of(next) });
}

// statementLine returns the first line of the statement that the caret is in.
function statementLine(state) {
  const { head } = state.selection.main;
  let start = head;
  for (let node = syntaxTree(state).resolveInner(head, -1); node.parent && node.name !== "Body"; node = node.parent) start = node.from;
  return state.doc.lineAt(start).number;
}

// quiet says where no problem is shown: a half-typed statement is no mistake, and nor is what it does to those below.
// That is from a line on. typing is the line of the statement that was last typed in.
const nowhere = { from: Infinity, typing: 0 };
const quiet = StateField.define({
  create: () => nowhere,
  update(value, transaction) {
    if (!isTyping(transaction)) return effectOf(transaction, setQuiet)?.value ?? value;
    const typing = statementLine(transaction.state);
    return { from: Math.min(value.from, typing), typing };
  },
});

// speakUp ends the quiet. It is a command that leaves its key to the next.
function speakUp(view) {
  if (view.state.field(quiet) !== nowhere) view.dispatch({ effects: setQuiet.of(nowhere) });
  return false;
}

// settle narrows the quiet, after a pause, to the statement that is still being typed.
const settle = ViewPlugin.define((view) => {
  let timer;
  return {
    update({ docChanged, selectionSet, focusChanged, state }) {
      if (state.field(quiet) === nowhere || !(docChanged || selectionSet || focusChanged)) return;
      clearTimeout(timer);
      timer = setTimeout(() => {
        const { typing } = view.state.field(quiet);
        view.dispatch({ effects: setQuiet.of(view.hasFocus && statementLine(view.state) === typing ? { from: typing, typing } : nowhere) });
      }, settleTime);
    },
    destroy: () => clearTimeout(timer),
  };
});

// extent returns the part of a line that is at fault. Starlark names only a place: the bracket of a call, the dot of an
// attribute, and the start or the end of anything else.
function extent(line, column, message) {
  const indent = line.search(/\S|$/);
  if (!column) return [indent, line.length];
  const at = [...line].slice(0, column - 1).join("").length;
  const [before, after] = [line.slice(0, at), line.slice(at)];
  const callee = /^[([]/.test(after) && !message.startsWith("syntax error") && before.match(/[\p{L}\w.]+$/u);
  if (callee) {
    const argument = message.match(/^[\w.]+: (?:no argument is called )?(\w+)/)?.[1];
    const named = argument ? after.search(new RegExp(`\\b${argument}\\s*=`)) : -1;
    return named < 0 ? [callee.index, at] : [at + named, at + named + argument.length];
  }
  const token = after.match(/^(?:\w*"[^"]*"?|\w*'[^']*'?|\.?[\p{L}\w]+|[-+*/%<>=!:]+|\S)/u);
  if (token) return [at, at + token[0].length];
  const previous = before.match(/([\p{L}\w]+|\S)\s*$/u);
  return previous ? [previous.index, previous.index + previous[1].length] : [indent, line.length];
}

// underlined returns the { from, to, text } of the problem that is shown, or null.
export function underlined(state) {
  const { text, line: number, column } = state.field(problem);
  if (number < 1 || Math.min(number, state.doc.lines) >= state.field(quiet).from) return null;
  let line = state.doc.line(Math.min(number, state.doc.lines));
  while (!line.text.trim() && line.number > 1) line = state.doc.line(line.number - 1); // Something is missing at the end.
  const [from, to] = extent(line.text, line.number === number ? column : line.length + 1, text);
  return { from: line.from + from, to: line.from + to, text };
}

const marks = EditorView.decorations.compute([problem, quiet, "doc"], (state) => {
  const fault = underlined(state);
  if (!fault) return Decoration.none;
  const ranges = [Decoration.line({ class: "error-line" }).range(state.doc.lineAt(fault.from).from)];
  if (fault.from < fault.to) ranges.push(Decoration.mark({ class: "error-mark" }).range(fault.from, fault.to));
  return Decoration.set(ranges, true);
});

const spoken = EditorView.contentAttributes.compute([problem, quiet, "doc"], (state) => {
  const fault = underlined(state);
  return fault ? { "aria-invalid": "true", "aria-description": `Line ${state.doc.lineAt(fault.from).number}: ${fault.text}` } : {};
});

const tip = ({ from, to, text }) => ({ pos: from, end: to, create: () => ({ dom: element("div", "tip problem", text), offset: { x: 0, y: 6 } }) });

export const touches = (fault, at) => fault && fault.from <= at && at <= fault.to;

// atCaret holds the message while the person has moved the caret into the underline.
const atCaret = StateField.define({
  create: () => null,
  update(value, transaction) {
    if (transaction.docChanged || effectOf(transaction, setProblem) || effectOf(transaction, blurred)) return null;
    if (!transaction.isUserEvent("select")) return value;
    const fault = underlined(transaction.state);
    return touches(fault, transaction.state.selection.main.head) ? (value ?? tip(fault)) : null;
  },
  provide: (field) => showTooltip.from(field),
});

function goToProblem(view) {
  speakUp(view);
  const fault = underlined(view.state);
  if (fault) view.dispatch({ selection: { anchor: fault.from }, userEvent: "select", scrollIntoView: true, effects: EditorView.announce.of(fault.text) });
  return true;
}

export const problems = [
  problem,
  quiet,
  settle,
  marks,
  spoken,
  atCaret,
  hoverTooltip(
    ({ state }, at) => {
      const fault = underlined(state);
      return touches(fault, at) && !state.field(atCaret) ? { ...tip(fault), above: true } : null;
    },
    { hideOnChange: true },
  ),
  // Whoever runs a cell has finished typing it.
  Prec.highest(keymap.of(["Shift-Enter", "Mod-Enter", "Ctrl-Enter", "Alt-Enter"].map((key) => ({ key, run: speakUp })))),
  keymap.of([{ key: "F8", run: goToProblem }]),
];
