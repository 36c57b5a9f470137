// The author's page. Every change goes straight into the pack, where the camera app finds it.

import { getItem, getPack, pictureAddress } from "../api.js";
import { byId, element, setChildren } from "../dom.js";
import { counted, nameAsTitle, sentence, titleOf } from "../words.js";
import { Editor } from "./editor.js";
import * as session from "./session.js";

const NOTICE_MS = 2500;

const editor = new Editor();
let noticeTimer = 0;
let queue = Promise.resolve();

/** Faults and advice stay until the next action. */
function notify(text, { fault = false, lasting = fault } = {}) {
  clearTimeout(noticeTimer);
  byId("notice").textContent = sentence(text);
  byId("notice").toggleAttribute("data-fault", fault);
  if (text && !lasting) noticeTimer = setTimeout(() => notify(""), NOTICE_MS);
}

/** Actions run one after the other, so that a slow save cannot land on the next item. */
function act(job) {
  queue = queue.then(() => (notify(""), job())).catch((error) => notify(error.message, { fault: true }));
}

/** For actions that leave the form: what was typed is saved first, and if that fails the form stays. */
const afterSaving = (job) => act(async () => (await editor.save(), job()));

async function listItems() {
  const { count, items } = await session.listItems(byId("filter").value);
  const entry = (item) =>
    element(
      "button",
      { "aria-current": `${item.item === editor.item}`, onclick: () => afterSaving(() => open(item.item)) },
      element("img", { src: pictureAddress(item), alt: "", loading: "lazy" }),
      element("span", {}, titleOf(item)),
    );
  setChildren(
    byId("items"),
    items.map((item) => element("li", {}, entry(item))),
  );
  byId("count").textContent =
    count > items.length ? `The first ${items.length} of ${counted(count, "item")}` : counted(count, "item");
  return items;
}

async function open(item, reference) {
  editor.show(item === undefined ? null : await getItem(item), reference);
  const listHadFocus = byId("items").contains(document.activeElement);
  await listItems();
  if (listHadFocus) byId("items").querySelector("[aria-current=true]")?.focus();
}

async function openFirst() {
  await open((await listItems())[0]?.item);
}

/** One bad file does not stop the others. */
async function addPictures(files, itemOf) {
  const [advice, faults] = [[], []];
  let last = editor.item ?? undefined;
  for (const [at, file] of files.entries()) {
    notify(`Adding ${file.name} (${at + 1} of ${files.length})…`, { lasting: true });
    try {
      const added = await session.addPicture(itemOf(file), file);
      advice.push(...added.advice);
      last = added.item;
    } catch (error) {
      faults.push(error.message.includes(file.name) ? error.message : `${file.name}: ${error.message}`);
    }
  }
  await editor.save();
  await open(last, `${last}/${files.at(-1).name}`);
  const lines = [`Added ${counted(files.length - faults.length, "picture")}`, ...faults, ...advice];
  notify(lines.join("\n"), { fault: faults.length > 0, lasting: lines.length > 1 });
}

function takeFiles(button, input, itemOf) {
  byId(button).addEventListener("click", () => byId(input).click());
  byId(input).addEventListener("change", ({ target }) => {
    const files = [...target.files];
    target.value = "";
    if (files.length) afterSaving(() => addPictures(files, itemOf));
  });
}

async function download({ download: name, file = name }) {
  const href = URL.createObjectURL(await session.download(name));
  element("a", { href, download: file }).click();
}

takeFiles("add-items", "item-files", (file) => file.name.replace(/\.[^.]*$/, ""));
takeFiles("add-view", "view-files", () => editor.item);
byId("filter").addEventListener("input", () => act(listItems));
byId("editor").addEventListener("submit", (event) => {
  event.preventDefault();
  afterSaving(async () => {
    await listItems();
    notify("Saved");
  });
});
byId("remove").addEventListener("click", () => {
  const { item } = editor;
  if (!confirm(`Remove ${item}, with its pictures, text and labels?`)) return;
  act(async () => {
    await session.removeItem(item);
    await openFirst();
    notify(`Removed ${item}`);
  });
});
byId("try").addEventListener("click", (event) => {
  event.preventDefault();
  afterSaving(() => location.assign("/"));
});
for (const button of document.querySelectorAll("[data-download]")) {
  button.addEventListener("click", () => afterSaving(() => download(button.dataset)));
}
addEventListener("beforeunload", (event) => editor.isChanged && event.preventDefault());

act(async () => {
  const pack = await getPack();
  byId("name").textContent = nameAsTitle(pack.name ?? "No pack");
  document.querySelector("[data-download=invitation]").hidden = !pack.lan;
  await openFirst();
  byId("desk").hidden = false;
});
