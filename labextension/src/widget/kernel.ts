// The explorer's source in a notebook: questions to the kernel, and requests to the editor.

import {
  type Answer,
  type Answers,
  type Program,
  type Question,
  type Source,
  unpack,
} from "../explorer/source";
import type { Span } from "../protocol";
import { askEditor, editorSource, hasExtension } from "./editor";
import type { Model } from "./model";

const PATIENCE_MS = 5000;
const WAITING =
  "Waiting for the kernel. If it has restarted since this panel was drawn, run the cell again.";
const KERNEL_GONE = "The kernel that drew this panel is gone. Run the cell again.";

export class KernelSource implements Source {
  readonly isLive = true;
  private readonly pending = new Map<string, (answer: Answer) => void>();

  /** `notice` is in the page, and says so when an answer is late. */
  constructor(
    private readonly model: Model,
    private readonly notice: HTMLElement,
  ) {
    model.on("msg:custom", (message) => {
      if ("reply" in message) {
        this.pending.get(String(message.reply))?.(message as unknown as Answer);
      }
    });
  }

  get programs(): Program[] {
    return this.model.get("programs");
  }

  get canCompare(): boolean {
    return this.model.get("can_compare");
  }

  async ask<Topic extends keyof Answers>(
    topic: Topic,
    question: Question = {},
  ): Promise<Answers[Topic]> {
    // Every view of the widget, in every window, hears the reply.
    const id = Math.random().toString(36);
    const answer = new Promise<Answer>((resolve) => this.pending.set(id, resolve));
    const patience = setTimeout(() => this.notice.replaceChildren(WAITING), PATIENCE_MS);
    try {
      this.model.send({ ask: id, topic, ...question, source: editorSource(this.notice) });
    } catch {
      this.pending.get(id)?.({ error: KERNEL_GONE });
    }
    await answer;
    clearTimeout(patience);
    this.pending.delete(id);
    this.notice.replaceChildren();
    return unpack(await answer);
  }

  reveal(span: Span, scroll: boolean): Promise<string> | undefined {
    return askEditor(this.notice, { action: "reveal", span, scroll });
  }

  canReveal(): boolean {
    return hasExtension(this.notice);
  }
}
