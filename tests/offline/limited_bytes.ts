/** Stands in for `LimitedBytesTransformStream`: it ends, or fails with a `RangeError`, at the chunk that passes `size`. */
export class LimitedBytesTransformStream extends TransformStream<Uint8Array, Uint8Array> {
  constructor(size: number, { error = false }: { error?: boolean } = {}) {
    let left = size;
    super({
      transform(chunk, controller) {
        left -= chunk.length;
        if (left >= 0) controller.enqueue(chunk);
        else if (error) controller.error(new RangeError(`More than ${size} bytes`));
        else controller.terminate();
      },
    });
  }
}
