// The sheet over the camera, and the parts that its pages share.

import { pictureAddress } from "./api.js";
import { byId, element, icon, setChildren } from "./dom.js";

const dialog = byId("sheet");
byId("close-sheet").addEventListener("click", () => dialog.close());
// A click on the backdrop has the dialog itself as its target.
dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());

export const sheetIsOpen = () => dialog.open;

/** The content must hold one `heading`. */
export function openSheet(...content) {
  setChildren(byId("sheet-body"), content);
  if (!dialog.open) dialog.showModal();
  byId("sheet-title").focus({ preventScroll: true });
  byId("sheet-body").scrollTop = 0;
}

export const heading = (text) => element("h2", { id: "sheet-title", tabindex: -1, dir: "auto" }, text);
export const section = (title, ...content) =>
  element("section", {}, element("h3", { class: "eyebrow" }, title), content);
export const rows = (items) =>
  element(
    "ul",
    { class: "rows" },
    items.map((item) => element("li", {}, item)),
  );

export function row({ before, title, note, after, onclick }) {
  const words = [element("span", { dir: "auto" }, title), note && element("span", { class: "soft" }, note)];
  const parts = [before, element("span", { class: "words" }, words), after];
  return onclick ? element("button", { class: "row", onclick }, parts) : element("div", { class: "row" }, parts);
}

/** From [name, value] pairs. */
export function facts(pairs) {
  const entries = pairs.map(([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, value)));
  return element("dl", { class: "facts" }, entries);
}

/** The picture of anything that names an item and a reference; stars for the sky. */
export function smallPicture(subject) {
  if (!subject.reference) return icon("stars", "picture");
  return element("img", { class: "picture", src: pictureAddress(subject), alt: "", loading: "lazy" });
}
