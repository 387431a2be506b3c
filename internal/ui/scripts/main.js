import { byId } from "./dom.js";
import { ProfilePage } from "./profile.js";
import { Scatter } from "./scatter.js";

/**
 * Returns the data that the template put in the page under an id, or null.
 * @param {string} id
 */
function embedded(id) {
  return JSON.parse(document.getElementById(id)?.textContent ?? "null");
}

/** Starts whatever the page has. assets.go calls it, after all the scripts. */
export function main() {
  const points = embedded("points");
  if (points) new Scatter(byId("scatter"), points);
  const profile = embedded("profile");
  if (profile) new ProfilePage(profile);

  // The server never sees a URL's fragment, but a redirect inherits that of the form.
  const login = document.querySelector("form.login");
  if (login instanceof HTMLFormElement) login.addEventListener("submit", () => (login.action = login.action.split("#")[0] + location.hash));

  document.addEventListener("keydown", (event) => {
    const search = document.getElementById("find") ?? document.getElementById("lookup");
    if (event.key !== "/" || event.target instanceof HTMLInputElement || !search) return;
    event.preventDefault();
    search.focus();
  });
}
