// Colours are mixed with the text's own, so that they follow the app between light and dark.
import { HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import { Decoration, EditorView, ViewPlugin } from "@codemirror/view";
import { tags } from "@lezer/highlight";

const tint = (colour) => `color-mix(in oklab, ${colour} 72%, var(--st-text-color))`;
const faded = (percent) => `color-mix(in srgb, var(--st-text-color) ${percent}%, transparent)`;
const line = "1px solid var(--el-line)";

const highlight = HighlightStyle.define([
  { tag: tags.propertyName, color: tint("var(--el-accent)"), fontWeight: "600" },
  { tag: tags.comment, color: faded(58), fontStyle: "italic" },
  { tag: tags.string, color: tint("var(--el-good)") },
  { tag: [tags.labelName, tags.typeName, tags.special(tags.string)], color: tint("var(--el-warn)") },
  { tag: [tags.separator, tags.punctuation, tags.bracket, tags.meta], color: faded(60) },
]);

const theme = EditorView.theme({
  "&": { flex: "1", minHeight: "0", fontSize: "13px", color: "var(--st-text-color)" },
  "&.cm-focused": { outline: "none" },
  ".cm-scroller": { fontFamily: "var(--el-mono)", lineHeight: "1.55" },
  "& .cm-content": { caretColor: "var(--st-text-color)", padding: "8px 0" },
  "& .cm-gutters": { background: "var(--el-surface)", color: faded(50), border: "none" },
  "& .cm-activeLine, & .cm-activeLineGutter": { background: "none" },
  "&.cm-focused .cm-activeLine, &.cm-focused .cm-activeLineGutter": { background: "var(--el-surface)" },
  "& .cm-foldPlaceholder": { background: "var(--el-surface)", border: line },
  "& .cm-tooltip, & .cm-panels": { background: "var(--st-background-color)", color: "inherit", border: line },
  ".cm-tooltip": { borderRadius: "6px", maxWidth: "28rem", fontFamily: "var(--st-font)" },
  "& .cm-tooltip-autocomplete ul li[aria-selected]": { background: "var(--el-accent)" },
  "& .cm-textfield, & .cm-button": { background: "var(--el-surface)", color: "inherit", border: line },
  "& .cm-panel.cm-search [name=close]": { color: "inherit" },
  ".help": { padding: "3px 8px" },
});

export const look = [theme, syntaxHighlighting(highlight)];

// A long persona wraps under its own start, so that the indentation still shows the structure.
export const hangingIndent = ViewPlugin.define(
  (view) => ({
    decorations: indents(view),
    update(update) {
      if (update.docChanged || update.viewportChanged) this.decorations = indents(update.view);
    },
  }),
  { decorations: (plugin) => plugin.decorations },
);

function indents({ viewport, state: { doc } }) {
  const marks = [];
  for (let number = doc.lineAt(viewport.from).number; number <= doc.lineAt(viewport.to).number; number++) {
    const { from, text } = doc.line(number);
    const width = Math.min(24, text.match(/^ *(- )?/)[0].length + 2);
    const style = `padding-left: calc(${width}ch + 6px); text-indent: -${width}ch`;
    marks.push(Decoration.line({ attributes: { style } }).range(from));
  }
  return Decoration.set(marks);
}
