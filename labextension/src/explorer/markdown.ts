// As much Markdown as the catalogue's pages use: headings, code, lists and paragraphs.

import { element, prose } from "../dom";

export function markdown(text: string): HTMLElement {
  const blocks = text.split(/^```.*\n?/m).flatMap((part, i) =>
    i % 2
      ? element("pre", {}, part.trimEnd())
      : part
          .trim()
          .split(/\n{2,}/)
          .map(block),
  );
  return element("article", {}, ...blocks);
}

function block(text: string): HTMLElement {
  const [, hashes, heading = ""] = /^(#+) (.*)/s.exec(text) ?? [];
  if (hashes) {
    return element(hashes === "#" ? "h3" : "h4", {}, ...prose(heading));
  }
  if (text.startsWith("- ")) {
    const items = text.split(/^- /m).slice(1);
    return element("ul", {}, ...items.map((item) => element("li", {}, ...prose(item))));
  }
  return element("p", {}, ...prose(text));
}
