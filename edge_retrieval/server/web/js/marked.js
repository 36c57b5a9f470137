// A reference picture with marks on it.

import { pictureAddress } from "./api.js";
import { element } from "./dom.js";

/** `view` has the names of the item and the reference, and the width and height of the original. */
export function markedPicture(view, alt, ...marks) {
  const picture = element("img", { src: pictureAddress(view), alt, draggable: "false" });
  return element("div", { class: "marked", style: { "--aspect": view.width / view.height } }, picture, marks);
}

/** The style that puts a mark on a pixel of the original. */
export function pinnedAt({ x, y }, view) {
  return { left: `${(100 * (x + 0.5)) / view.width}%`, top: `${(100 * (y + 0.5)) / view.height}%` };
}
