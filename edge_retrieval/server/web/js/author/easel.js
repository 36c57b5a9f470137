// An item's pictures, with labels that are pinned by clicking and moved by dragging.

import { pictureAddress } from "../api.js";
import { byId, element, icon, setChildren } from "../dom.js";
import { markedPicture, pinnedAt } from "../marked.js";

// An arrow key moves a pin by this share of the picture.
const KEY_STEP = 0.01;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export class Easel {
  #views = [];
  #view = null;
  #onChange;

  constructor(onChange) {
    this.#onChange = onChange;
    byId("add-label").addEventListener("click", () =>
      this.#addLabel({ x: this.#view.width / 2, y: this.#view.height / 2 }),
    );
  }

  /** Those of all the pictures. A pin without text is not a label yet. */
  get labels() {
    return this.#views.flatMap(({ reference, labels }) =>
      labels.filter(({ text }) => text.trim()).map(({ x, y, text }) => ({ reference, x, y, text })),
    );
  }

  show({ item, views }, reference = this.#view?.reference) {
    this.#views = views.map((view) => ({ ...structuredClone(view), item }));
    const buttons = this.#views.map((view) =>
      element(
        "button",
        { type: "button", onclick: () => this.#turnTo(view) },
        element("img", { src: pictureAddress(view), alt: view.reference }),
      ),
    );
    setChildren(byId("views"), buttons);
    this.#turnTo(this.#views.find((view) => view.reference === reference) ?? this.#views[0]);
  }

  #turnTo(view) {
    this.#view = view;
    this.#views.forEach((each, at) => byId("views").children[at].setAttribute("aria-pressed", each === view));
    setChildren(byId("easel"), markedPicture(view, view.reference));
    this.#picture.addEventListener("click", (event) => this.#addLabel(this.#pixelAt(event)));
    this.#drawLabels();
  }

  get #picture() {
    return byId("easel").querySelector("img");
  }

  #drawLabels() {
    const { labels } = this.#view;
    byId("easel")
      .querySelectorAll(".number")
      .forEach((pin) => pin.remove());
    this.#picture.after(...labels.map((label, at) => this.#pin(label, at)));
    setChildren(
      byId("labels"),
      labels.map((label, at) => this.#row(label, at)),
    );
  }

  #addLabel(pixel) {
    this.#view.labels.push({ ...pixel, text: "" });
    this.#drawLabels();
    byId("labels").lastChild.querySelector("input").focus();
  }

  #pin(label, at) {
    const view = this.#view;
    const moveTo = (pixel) => {
      Object.assign(pin.style, pinnedAt(Object.assign(label, pixel), view));
      this.#onChange();
    };
    const onkeydown = (event) => {
      if (!(event.key in ARROWS)) return;
      event.preventDefault();
      const [across, down] = ARROWS[event.key];
      moveTo(this.#inside(label.x + across * KEY_STEP * view.width, label.y + down * KEY_STEP * view.height));
    };
    const pin = element(
      "button",
      {
        type: "button",
        class: "number",
        "aria-label": `Pin ${at + 1}. Arrow keys move it`,
        style: pinnedAt(label, view),
        onpointerdown: (event) => pin.setPointerCapture(event.pointerId),
        onpointermove: (event) => pin.hasPointerCapture(event.pointerId) && moveTo(this.#pixelAt(event)),
        onkeydown,
      },
      `${at + 1}`,
    );
    return pin;
  }

  #row(label, at) {
    const remove = () => {
      this.#view.labels.splice(at, 1);
      this.#drawLabels();
      this.#onChange();
      byId("add-label").focus();
    };
    const oninput = (event) => (label.text = event.target.value);
    return element(
      "li",
      {},
      element("span", { class: "number", "aria-hidden": "true" }, `${at + 1}`),
      element("input", {
        value: label.text,
        "aria-label": `Label ${at + 1}`,
        placeholder: "What is here?",
        dir: "auto",
        oninput,
      }),
      element("button", { type: "button", "aria-label": `Remove label ${at + 1}`, onclick: remove }, icon("close")),
    );
  }

  /** The pixel of the original picture under the pointer. */
  #pixelAt({ clientX, clientY }) {
    const { left, top, width, height } = this.#picture.getBoundingClientRect();
    return this.#inside(
      ((clientX - left) / width) * this.#view.width - 0.5,
      ((clientY - top) / height) * this.#view.height - 0.5,
    );
  }

  #inside(x, y) {
    const within = (value, size) => Math.round(Math.max(0, Math.min(value, size - 1)));
    return { x: within(x, this.#view.width), y: within(y, this.#view.height) };
  }
}
