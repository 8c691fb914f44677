import { passageFinder } from "../highlight.js";

/** A range for every place in `container` where a flag's `text` stands. */
export function occurrences(container, text) {
  const ranges = [];
  const walker = document.createTreeWalker(container, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const node = walker.currentNode;
    for (let at = node.data.indexOf(text); at >= 0; at = node.data.indexOf(text, at + 1)) {
      const range = new Range();
      range.setStart(node, at);
      range.setEnd(node, at + text.length);
      ranges.push(range);
    }
  }
  // Markdown may have split the passage across elements.
  return ranges.length ? ranges : passageFinder(container)(text);
}
