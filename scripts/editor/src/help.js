// Completes and explains the keys of squad.yaml. `keys` maps a section to its keys and their descriptions.
import { autocompletion } from "@codemirror/autocomplete";
import { hoverTooltip } from "@codemirror/view";

const KEY = /^( *(?:- +)?)([\w-]*)/;

export function help(keys) {
  const complete = ({ state, pos, explicit }) => {
    const line = state.doc.lineAt(pos);
    const [typed, indent, word] = line.text.match(KEY);
    if (line.from + typed.length !== pos || line.text.slice(typed.length).trim() || !(word || explicit)) return null;
    const known = Object.entries(keys[sectionOf(state.doc, line.number, indent.length)] ?? {});
    const options = known.map(([label, info]) => ({ label, info, apply: `${label}: ` }));
    return { from: pos - word.length, options, validFor: /^\w*$/ };
  };

  const explain = ({ state }, pos) => {
    const line = state.doc.lineAt(pos);
    const [typed, indent, word] = line.text.match(KEY);
    const [start, end] = [line.from + indent.length, line.from + typed.length];
    const text = keys[sectionOf(state.doc, line.number, indent.length)]?.[word];
    if (typeof text !== "string" || pos < start || pos > end) return null;
    const dom = Object.assign(document.createElement("div"), { className: "help", textContent: text });
    return { pos: start, end, above: true, create: () => ({ dom }) };
  };

  return [autocompletion({ override: [complete], icons: false }), hoverTooltip(explain)];
}

// The keys above and to the left of a line, such as "quality_gate.checks". A persona's lines match no section.
function sectionOf(doc, number, column) {
  const path = [];
  while (column > 0 && --number > 0) {
    const [, indent, word] = doc.line(number).text.match(KEY);
    if (word && indent.length < column) {
      path.unshift(word.toLowerCase());
      column = indent.length;
    }
  }
  return path.join(".");
}
