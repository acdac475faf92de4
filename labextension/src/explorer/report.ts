// The script of an exported report: the explorer, on answers that the page carries.

import { Explorer } from "./explorer";
import { type Answer, type Program, type Source, unpack } from "./source";

const { programs, answers }: { programs: Program[]; answers: Record<string, Answer> } = JSON.parse(
  document.getElementById("report")?.textContent ?? "",
);

const source: Source = {
  programs,
  isLive: false,
  canCompare: false,
  ask: async (topic, { program, view = "" } = {}) =>
    unpack(answers[`${topic}/${program}/${view}`] ?? { error: "This report does not hold that." }),
  reveal: () => undefined,
  canReveal: () => false,
};

document.getElementById("explorer")?.append(new Explorer(source).node);
