// How cells and prose are highlighted and typed.
import { closeBrackets, closeBracketsKeymap } from "@codemirror/autocomplete";
import { pythonLanguage } from "@codemirror/lang-python";
import { bracketMatching, defineLanguageFacet, indentOnInput, indentUnit, Language, languageDataProp, syntaxHighlighting, syntaxTree } from "@codemirror/language";
import { StateField } from "@codemirror/state";
import { Decoration, EditorView, keymap, lineNumbers, placeholder } from "@codemirror/view";
import { highlightCode, tagHighlighter, tags } from "@lezer/highlight";
import { GFM, parser } from "@lezer/markdown";

const classes = (tagsByName) => tagHighlighter(Object.entries(tagsByName).map(([name, tag]) => ({ tag, class: `tok-${name}` })));

const starlarkClasses = classes({
  keyword: tags.keyword,
  string: tags.string,
  number: [tags.number, tags.bool, tags.null, tags.escape],
  comment: tags.comment,
  call: [tags.function(tags.variableName), tags.function(tags.propertyName), tags.function(tags.definition(tags.variableName))],
  punctuation: [tags.operator, tags.punctuation, tags.modifier],
});

const markdownClasses = classes({
  heading: tags.heading,
  strong: tags.strong,
  emphasis: tags.emphasis,
  struck: tags.strikethrough,
  call: [tags.link, tags.url],
  string: tags.monospace,
  comment: [tags.comment, tags.quote],
  punctuation: [tags.processingInstruction, tags.contentSeparator],
});

// highlight cuts Starlark into [text, class] pairs.
export function highlight(source) {
  const pieces = [];
  highlightCode(source, pythonLanguage.parser.parse(source), starlarkClasses, (...piece) => pieces.push(piece), () => pieces.push(["\n", ""]));
  return pieces;
}

// Python's grammar has no node for the name of a keyword argument.
const argumentName = Decoration.mark({ class: "tok-argument" });
function findArgumentNames(state) {
  const names = [];
  syntaxTree(state).iterate({
    enter({ name, node, from, to }) {
      if (name === "VariableName" && node.parent.name === "ArgList" && node.nextSibling?.name === "AssignOp") names.push(argumentName.range(from, to));
    },
  });
  return Decoration.set(names);
}

// The tree also grows while the text stays, because a slow parse goes on in the background.
const argumentNames = StateField.define({
  create: findArgumentNames,
  update: (names, { state, startState }) => (syntaxTree(state) === syntaxTree(startState) ? names : findArgumentNames(state)),
  provide: (field) => EditorView.decorations.from(field),
});

export const starlark = [
  pythonLanguage,
  syntaxHighlighting(starlarkClasses),
  argumentNames,
  lineNumbers(),
  bracketMatching(),
  closeBrackets(),
  indentOnInput(),
  indentUnit.of("    "),
  keymap.of(closeBracketsKeymap),
  placeholder("Type Starlark, then press Shift-Enter"),
  EditorView.contentAttributes.of({ "aria-label": "Cell" }),
];

const markdownData = defineLanguageFacet({ commentTokens: { block: { open: "<!--", close: "-->" } } });

export const markdown = [
  new Language(markdownData, parser.configure([GFM, { props: [languageDataProp.add({ Document: markdownData })] }])),
  syntaxHighlighting(markdownClasses),
  placeholder("Type Markdown, then press Shift-Enter"),
  EditorView.contentAttributes.of({ "aria-label": "Text", spellcheck: "true" }),
];
