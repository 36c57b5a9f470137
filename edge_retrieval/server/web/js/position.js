// The visitor's position, once they ask for it to be used. It makes the server try nearby items first.

import { showHint } from "./hint.js";

export class Position {
  /** "LAT,LON", or null. */
  near = null;
  #button;
  #watch = null;

  constructor(button) {
    this.#button = button;
    button.addEventListener("click", () => (this.#watch === null ? this.#start() : this.#stop()));
  }

  #start() {
    this.#button.setAttribute("aria-pressed", true);
    showHint("Things near you are tried first");
    this.#watch = navigator.geolocation.watchPosition(
      ({ coords }) => (this.near = `${coords.latitude.toFixed(5)},${coords.longitude.toFixed(5)}`),
      (error) => {
        if (error.code !== error.PERMISSION_DENIED) return;
        this.#stop();
        showHint("This page may not use your position. Recognition works without it");
      },
    );
  }

  #stop() {
    navigator.geolocation.clearWatch(this.#watch);
    this.near = this.#watch = null;
    this.#button.setAttribute("aria-pressed", false);
  }
}
