// The author's requests. Their token comes with the link, and lasts as long as this tab.

import { json, request, takeToken } from "../api.js";

const fromLink = takeToken();
if (fromLink) sessionStorage.setItem("author", fromLink);
const token = sessionStorage.getItem("author");

const path = (...parts) => `/api/author/${parts.map(encodeURIComponent).join("/")}`;

export const listItems = (q) => json("GET", path("items"), { token, query: { q } });
export const changeItem = (item, fields) => json("PATCH", path("items", item), { token, body: JSON.stringify(fields) });
export const removeItem = (item) => json("DELETE", path("items", item), { token });
export const addPicture = (item, file) =>
  json("POST", path("items", item, "pictures", file.name), { token, body: file });
export const download = async (name) => (await request("GET", path(name), { token })).blob();
