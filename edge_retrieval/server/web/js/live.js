// Continuous recognition. One frame is on its way at a time, so a slow server sees fewer frames and never a backlog.

import { locate } from "./api.js";
import { glimpse, slide } from "./motion.js";

// Side in pixels, and JPEG quality. Stars are a pixel or two wide, and a small or coarse JPEG loses them.
const DAY_FRAME = [960, 0.8];
const NIGHT_FRAME = [1920, 0.92];
// The mean grey level below which a frame may be the night sky.
const DARK = 60;
// The least time from one frame to the next, which spares the battery and other visitors.
const FOLLOWING_MS = 90,
  SEARCHING_MS = 250,
  AFTER_FAULT_MS = 1200;
const SLIDE_EVERY_MS = 33;

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export class LiveView {
  #camera;
  #listener;
  #run = null;
  #answered = null; // a glimpse of the frame that the overlay describes
  // Lets the server follow an object from frame to frame.
  #stream = crypto.getRandomValues(new Uint32Array(3)).join("");

  /** The listener has `query()`, `paused()`, `onAnswer(answer)`, `onFault(error)` and `onSlide([x, y])`. */
  constructor(camera, listener) {
    this.#camera = camera;
    this.#listener = listener;
  }

  start() {
    if (this.#run) return;
    const run = (this.#run = {});
    this.#repeat(run, () => this.#ask(run));
    this.#repeat(run, () => this.#follow());
  }

  stop() {
    this.#run = this.#answered = null;
  }

  /** `step` returns the time that it wants between its starts. */
  async #repeat(run, step) {
    while (this.#run === run) {
      const started = performance.now();
      const idle = document.hidden || !this.#camera.running || this.#listener.paused();
      const interval = idle ? SEARCHING_MS : await step();
      await sleep(started + interval - performance.now());
    }
  }

  async #ask(run) {
    try {
      const seen = glimpse(this.#camera.video);
      const frame = await this.#camera.capture(...(seen.brightness < DARK ? NIGHT_FRAME : DAY_FRAME));
      const answer = await locate(frame, { ...this.#listener.query(), stream: this.#stream });
      if (this.#run !== run) return 0;
      this.#listener.onAnswer(answer);
      this.#answered = answer.found ? seen : null;
      this.#follow();
      return answer.found ? FOLLOWING_MS : SEARCHING_MS;
    } catch (error) {
      if (this.#run === run) this.#listener.onFault(error);
      return AFTER_FAULT_MS;
    }
  }

  #follow() {
    const moved = this.#answered && slide(this.#answered, glimpse(this.#camera.video));
    if (moved) this.#listener.onSlide(moved);
    return SLIDE_EVERY_MS;
  }
}
