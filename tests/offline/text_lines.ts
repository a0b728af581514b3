/** Stands in for `TextLineStream`: lines without their ends, empty ones included, and a last unended one if any. */
export class TextLineStream extends TransformStream<string, string> {
  constructor({ allowCR = false }: { allowCR?: boolean } = {}) {
    let open = "";
    let afterCR = false;
    super({
      transform(chunk, controller) {
        if (chunk === "") return;
        const text = afterCR && chunk.startsWith("\n") ? chunk.slice(1) : chunk;
        afterCR = allowCR && chunk.endsWith("\r");
        const pieces = text.split(allowCR ? /\r\n?|\n/ : "\n");
        pieces[0] = open + pieces[0];
        open = pieces.pop()!;
        for (const line of pieces) controller.enqueue(line.endsWith("\r") ? line.slice(0, -1) : line);
      },
      flush(controller) {
        if (open) controller.enqueue(open);
      },
    });
  }
}
