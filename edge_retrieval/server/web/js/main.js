// The camera app: makes its parts, and ties the controls to them.

import { getPack, takeToken } from "./api.js";
import { byId } from "./dom.js";
import { showHint } from "./hint.js";
import { Position } from "./position.js";
import { Results } from "./results.js";
import { watchGestures } from "./search.js";
import { Seen } from "./seen.js";
import { suggestNight, toggleNight } from "./theme.js";
import { Viewfinder } from "./viewfinder.js";
import { nameAsTitle } from "./words.js";

const RETRY_MS = 2000;

async function waitForPack() {
  for (;;) {
    try {
      return await getPack();
    } catch (error) {
      showHint(error.message);
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }
}

function takePictures(viewfinder) {
  const take = (files) => files.length && viewfinder.showStill(files[0]);
  for (const input of [byId("file"), byId("snapshot")]) {
    input.addEventListener("change", () => {
      take(input.files);
      input.value = "";
    });
  }
  addEventListener("paste", (event) => take(event.clipboardData.files));
  addEventListener("dragover", (event) => event.preventDefault());
  addEventListener("drop", (event) => {
    event.preventDefault();
    take(event.dataTransfer.files);
  });
}

takeToken();
const pack = await waitForPack();
document.title = byId("name").textContent = pack.name ? nameAsTitle(pack.name) : "Night sky";
byId("place").hidden = !(pack.has_positions && navigator.geolocation && isSecureContext);
suggestNight(!pack.name);

const seen = new Seen(pack.name);
const results = new Results(seen);
const viewfinder = new Viewfinder(pack, results, new Position(byId("place")));

byId("shutter").addEventListener("click", () => viewfinder.pressShutter());
byId("choose").addEventListener("click", () => byId("file").click());
byId("search").addEventListener("click", () => viewfinder.search());
byId("seen").addEventListener("click", () => seen.open());
byId("night").addEventListener("click", toggleNight);
watchGestures(byId("stage"), {
  onBox: (from, to) => viewfinder.search(from, to),
  onTap: (point) => results.chooseAt(point),
});
takePictures(viewfinder);
await viewfinder.showLive();
