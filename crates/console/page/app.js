// Logs in, and shows the view that the fragment names.

import { call, hasSession, logIn, logOut } from "./lib/api.js";
import { h, update } from "./lib/dom.js";
import { turns } from "./lib/poll.js";
import { currentRoute, linkTo } from "./lib/route.js";
import { icon } from "./parts/widgets.js";
import { listView } from "./views/list.js";
import { loginView } from "./views/login.js";
import { workloadView } from "./views/workload.js";

const THEME = "hearth.theme";

const main = h("main", { tabindex: -1 });
const place = h("span", { class: "place" });
const leave = h("button", { class: "quiet", hidden: true, onclick: logOut }, "Log out");
const nextView = turns();
/** The workload's page stays while its tabs change. @type {{link: string, showTab: () => void} | null} */
let open = null;
let listLink = "#/";

async function navigate() {
  const refusal = await takeLoginLink();
  const { workload, query } = currentRoute();
  leave.hidden = !hasSession();
  if (hasSession() && workload && open?.link === linkTo(workload)) return open.showTab();
  const signal = nextView();
  open = null;
  if (!hasSession()) return show("Log in", loginView(refusal));
  if (!place.hasChildNodes()) call("about").then(showPlace, () => {});
  if (!workload) return show("Workloads", listView(query, signal));
  const { element, showTab } = workloadView(workload, listLink, signal);
  open = { link: linkTo(workload), showTab };
  show(workload.name, element);
}

/** Returns why the link was refused, if it was. */
async function takeLoginLink() {
  const link = new URLSearchParams(location.hash.slice(1));
  const code = link.get("login");
  if (!code) return null;
  link.delete("login");
  history.replaceState(null, "", link.size ? `#/?${link}` : "#/");
  return logIn(code).catch((error) => error);
}

/**
 * @param {string} title
 * @param {Element} view
 */
function show(title, view) {
  document.title = `${title} · hearth`;
  main.replaceChildren(view);
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
}

/** @param {{version: string, context: string | null}} about */
function showPlace({ version, context }) {
  update(place, h("span", {}, context ?? location.host), h("span", { class: "aside" }, version));
}

/** The system's own theme is not stored, so that the page goes on following the system. */
function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (localStorage.getItem(THEME) ?? system) === "dark" ? "light" : "dark";
  if (next === system) localStorage.removeItem(THEME);
  else localStorage.setItem(THEME, next);
  applyTheme();
}

function applyTheme() {
  document.documentElement.style.colorScheme = localStorage.getItem(THEME) ?? "";
}

/** @param {KeyboardEvent} event */
function focusSearch(event) {
  const search = main.querySelector("input[type=search]");
  if (event.key !== "/" || document.activeElement?.matches("input, textarea, select")) return;
  if (!(search instanceof HTMLInputElement) || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  search.select();
  search.focus();
}

const brand = h("a", { class: "brand", href: "#/" }, h("img", { src: "icon.svg", alt: "" }), "hearth");
const theme = { class: "quiet", title: "Light or dark", "aria-label": "Light or dark", onclick: switchTheme };
applyTheme();
document.body.append(h("header", { class: "top" }, brand, place, h("button", theme, icon("theme")), leave), main);
addEventListener("hashchange", ({ oldURL }) => {
  const { hash } = new URL(oldURL);
  if (/^#\/(\?|$)/.test(hash)) listLink = hash;
  navigate();
});
addEventListener("loggedout", navigate);
addEventListener("keydown", focusSearch);
navigate();
