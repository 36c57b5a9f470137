// What fills the screen: the live camera, one still picture, or an invitation where there is no camera.

import * as api from "./api.js";
import { Camera } from "./camera.js";
import { byId } from "./dom.js";
import { advise, clearHint, showHint } from "./hint.js";
import { LiveView } from "./live.js";
import { viewOf } from "./overlay.js";
import { openAppearances, regionOf } from "./search.js";
import { sheetIsOpen } from "./sheet.js";
import { plainReason } from "./words.js";

// The live view fills the screen unless that would hide more than this share of the frame.
const MOST_CROPPED = 0.45;
const SNAPSHOT_QUALITY = 0.95;
const BUSY = 503,
  TRIES_WHEN_BUSY = 5,
  RETRY_MS = 1000;

export class Viewfinder {
  #video = byId("video");
  #image = byId("still");
  #camera = new Camera(this.#video);
  #hasCamera = false;
  #still = null; // its file, and its size once the server has told it
  #pack;
  #results;
  #position;
  #live;

  constructor(pack, results, position) {
    [this.#pack, this.#results, this.#position] = [pack, results, position];
    this.#live = new LiveView(this.#camera, {
      query: () => ({ near: position.near }),
      paused: sheetIsOpen,
      onAnswer: (answer) => results.showFrame(answer, this.#video),
      onSlide: (slide) => results.overlay.slideBy(slide),
      onFault: (error) => {
        results.loseSight();
        advise(error.message);
      },
    });
    for (const target of [window, this.#video]) target.addEventListener("resize", () => this.#fitVideo());
    // The camera is on only while the page is in front.
    document.addEventListener("visibilitychange", () => {
      if (document.hidden) this.#camera.stop();
      else if (this.#hasCamera && !this.#still) this.#startCamera();
    });
  }

  async showLive() {
    this.#setStill(null);
    this.#results.clear();
    await this.#startCamera();
    if (document.body.dataset.view !== "live") return;
    showHint(this.#pack.name ? "Point the camera at something to learn about it" : "Point the camera at the night sky");
  }

  async pressShutter() {
    if (!this.#hasCamera) return byId("snapshot").click();
    if (this.#still) return this.showLive();
    return this.showStill(await this.#camera.capture(Infinity, SNAPSHOT_QUALITY));
  }

  /** The file goes as it is, so that the server sees its lens, its position and every star. */
  async showStill(file) {
    if (file.size > this.#pack.upload_limit_bytes) {
      return showHint(`This file is over the limit of ${Math.round(this.#pack.upload_limit_bytes / 2 ** 20)} MB`);
    }
    const still = { file, size: null };
    this.#live.stop();
    this.#setStill(still);
    this.#setView("still");
    this.#results.clear();
    const drawn = this.#display(file).then(
      () => true,
      () => false,
    );
    await this.#work(still, "Looking…", async () => {
      const answer = await patiently(() => api.locate(file, { near: this.#position.near }));
      // Few browsers can show FITS, TIFF or HEIC.
      const preview = (await drawn) ? null : await patiently(() => api.preview(file));
      if (this.#still !== still) return;
      if (preview) await this.#display(preview);
      still.size = [answer.width, answer.height];
      const searchable = Boolean(this.#pack.name) && answer.kind !== "sky";
      this.#offerSearch(searchable);
      this.#results.showStill(answer, this.#image);
      if (searchable && answer.found) showHint("Drag a box to search for a detail", { spoken: false });
    });
  }

  /** Searches within two corners on the screen, or else with the whole still. */
  async search(...corners) {
    const still = this.#still;
    const region = corners.length ? regionOf(corners, viewOf(this.#image, ...still.size), still.size) : undefined;
    if (region === null) return;
    await this.#work(still, "Searching…", async () => {
      const answer = await patiently(() => api.search(still.file, region?.join(",")));
      if (this.#still !== still) return;
      if (!answer.found) return showHint(plainReason(answer));
      clearHint();
      openAppearances(answer.matches);
    });
  }

  async #work(still, text, job) {
    showHint(text, { working: true });
    try {
      await job();
    } catch (error) {
      if (this.#still === still) showHint(error.message);
    }
  }

  async #startCamera() {
    try {
      await this.#camera.start();
      this.#hasCamera = true;
    } catch (error) {
      this.#hasCamera = false;
      byId("no-camera").textContent = error.message;
    }
    // A file may have been chosen while the browser was asking for the camera.
    this.#setView(this.#still ? "still" : this.#hasCamera ? "live" : "empty");
    this.#fitVideo();
    if (this.#hasCamera && !this.#still) this.#live.start();
  }

  #setView(view) {
    document.body.dataset.view = view;
    const returns = view === "still" && this.#hasCamera;
    byId("shutter").toggleAttribute("data-returns", returns);
    byId("shutter").setAttribute("aria-label", returns ? "Back to the live view" : "Take a picture");
  }

  #setStill(still) {
    this.#still = still;
    this.#offerSearch(false);
    URL.revokeObjectURL(this.#image.src);
    this.#image.removeAttribute("src");
  }

  #offerSearch(possible) {
    byId("stage").toggleAttribute("data-searchable", possible);
    byId("search").hidden = !possible;
  }

  /** Rejects if the browser cannot show the file. */
  async #display(file) {
    const address = (this.#image.src = URL.createObjectURL(file));
    try {
      await this.#image.decode();
    } catch (error) {
      URL.revokeObjectURL(address);
      if (this.#image.src === address) this.#image.removeAttribute("src");
      throw error;
    }
  }

  #fitVideo() {
    const ratio = (this.#video.videoWidth / this.#video.videoHeight) * (innerHeight / innerWidth);
    this.#video.classList.toggle("fills", 1 - Math.min(ratio, 1 / ratio) < MOST_CROPPED);
  }
}

/** A still has no next frame to take its place, so it is sent again while the server is busy. */
async function patiently(ask, tries = TRIES_WHEN_BUSY) {
  try {
    return await ask();
  } catch (error) {
    if (error.status !== BUSY || tries === 1) throw error;
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    return patiently(ask, tries - 1);
  }
}
