// The form for one item. Only what was changed is sent, so the work of others on its other fields is kept.

import { byId } from "../dom.js";
import { Easel } from "./easel.js";
import { changeItem } from "./session.js";

const FIELDS = ["title", "description", "url", "latitude", "longitude", "width_m"];

export class Editor {
  /** The name of the item that is open, or null. */
  item = null;
  #form = byId("editor");
  #easel = new Easel(() => this.#showState());
  #saved = {};

  constructor() {
    this.#form.addEventListener("input", () => this.#showState());
  }

  get isChanged() {
    return this.item !== null && Object.keys(this.#changes()).length > 0;
  }

  show(item, reference) {
    this.item = item?.item ?? null;
    this.#form.hidden = !item;
    byId("nothing").hidden = Boolean(item);
    if (!item) return;
    for (const name of FIELDS) this.#input(name).value = item[name] ?? "";
    this.#input("title").placeholder = item.item;
    this.#easel.show(item, reference);
    this.#saved = this.#values();
    this.#showState();
  }

  /** Resolves to whether there was anything to save. What is typed meanwhile stays in the form. */
  async save() {
    if (!this.isChanged) return false;
    const [values, changes] = [this.#values(), this.#changes()];
    // The server takes a position only as a pair.
    if ("latitude" in changes || "longitude" in changes)
      Object.assign(changes, { latitude: values.latitude, longitude: values.longitude });
    if ("width_m" in changes) changes.width_m = metres(changes.width_m);
    await changeItem(this.item, changes);
    this.#saved = values;
    this.#showState();
    return true;
  }

  #input(name) {
    return this.#form.elements.namedItem(name);
  }

  #values() {
    return {
      ...Object.fromEntries(FIELDS.map((name) => [name, this.#input(name).value.trim()])),
      labels: this.#easel.labels,
    };
  }

  #changes() {
    const differs = ([name, value]) => JSON.stringify(value) !== JSON.stringify(this.#saved[name]);
    return Object.fromEntries(Object.entries(this.#values()).filter(differs));
  }

  #showState() {
    byId("save").textContent = this.isChanged ? "Save" : "Saved";
    byId("save").classList.toggle("strong", this.isChanged);
  }
}

function metres(text) {
  const value = Number(text.replace(",", "."));
  if (text && !(value > 0 && value < Infinity)) throw new Error("The width must be a number of metres, such as 0.6");
  return text ? value : null;
}
