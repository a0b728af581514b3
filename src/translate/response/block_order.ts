import type { BlockDelta, BlockEvent, ContentBlock } from "../../protocol/messages/reply.ts";

/** Where one output item writes its blocks. */
export class Lane {
  /** Events that wait for earlier lanes to end. They get their index when they leave. */
  waiting: BlockEvent[] = [];
  ended = false;
  isOpen = false;
  #release: () => void;

  constructor(release: () => void) {
    this.#release = release;
  }

  /** Starts a block, and closes the one before it. */
  start(block: ContentBlock): void {
    this.#stop();
    this.isOpen = true;
    this.#push({ type: "content_block_start", index: 0, content_block: block });
  }

  delta(delta: BlockDelta): void {
    this.#push({ type: "content_block_delta", index: 0, delta });
  }

  end(): void {
    this.#stop();
    this.ended = true;
    this.#release();
  }

  #stop(): void {
    if (this.isOpen) this.#push({ type: "content_block_stop", index: 0 });
    this.isOpen = false;
  }

  #push(event: BlockEvent): void {
    this.waiting.push(event);
    this.#release();
  }
}

/**
 * The upstream interleaves its items, but clients need whole blocks, one after another. Each item gets a lane: the
 * earliest unfinished lane is passed on as it arrives, and the others wait their turn.
 */
export class BlockOrder {
  #lanes: Lane[] = [];
  #current = 0;
  #index = -1;
  #emit: (event: BlockEvent) => void;

  constructor(emit: (event: BlockEvent) => void) {
    this.#emit = emit;
  }

  addLane(): Lane {
    const lane = new Lane(() => this.#release());
    this.#lanes.push(lane);
    return lane;
  }

  #release(): void {
    for (; this.#current < this.#lanes.length; this.#current++) {
      const lane = this.#lanes[this.#current];
      for (const event of lane.waiting) {
        if (event.type === "content_block_start") this.#index++;
        event.index = this.#index;
        this.#emit(event);
      }
      lane.waiting = [];
      if (!lane.ended) return;
    }
  }
}
