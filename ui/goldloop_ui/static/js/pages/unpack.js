import { API, ApiError, CSRF, projectPage } from "../api.js";
import { byId } from "../dom.js";
import { submit } from "../forms.js";

byId("unpack").onsubmit = (event) =>
  submit(event, async (form) => {
    const body = new FormData(form);
    if (!body.get("name")) body.delete("name");
    const response = await fetch(`${API}/archives`, { method: "POST", headers: CSRF, body });
    if (!response.ok) throw new ApiError(response.status, await response.text());
    location.assign(`${projectPage((await response.json()).project)}/rounds`);
  });
