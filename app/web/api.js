// Calls the service, and asks for a key when it wants one.

const dialog = document.getElementById("key-dialog");
const forget = document.getElementById("forget-key");
let asking = null; // one question serves all the calls that wait for it

export const key = () => sessionStorage.getItem("stane-key");

forget.hidden = !key();
forget.addEventListener("click", () => {
  sessionStorage.removeItem("stane-key");
  location.reload();
});

/** Resolves to whether a key was given. */
function askForKey() {
  asking ??= new Promise((resolve) => {
    const input = document.getElementById("key");
    document.getElementById("key-refused").hidden = !key();
    input.value = dialog.returnValue = "";
    input.form.onsubmit = (event) => {
      event.preventDefault();
      sessionStorage.setItem("stane-key", input.value.trim());
      forget.hidden = false;
      dialog.close("given");
    };
    dialog.onclose = () => {
      asking = null;
      resolve(dialog.returnValue === "given");
    };
    dialog.showModal();
  });
  return asking;
}

/** The response, or an error with the problem's `detail`. `passing` marks one worth a retry. */
export async function call(path, options = {}) {
  const sent = key();
  const headers = { ...options.headers, ...(sent && { Authorization: `Bearer ${sent}` }) };
  const response = await fetch(path, { ...options, headers }).catch((error) => {
    if (error.name === "AbortError") throw error;
    const cause = options.body instanceof FormData ? ", or a file changed after you chose it" : "";
    throw Object.assign(new Error(`The server does not answer${cause}.`), { passing: true });
  });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  if (response.status === 401 && (key() !== sent || (await askForKey()))) return call(path, options);
  const error = new Error(problem.detail ?? `The server answered ${response.status}.`);
  throw Object.assign(error, { passing: response.status > 500 });
}

export const read = async (path, options) => (await call(path, options)).json();

export const post = (path, body) =>
  read(path, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  });

export const remove = (path) => call(path, { method: "DELETE" });

/** The path of the page after this one. Behind a proxy, `next` may name another host. */
export const following = (path, page) => page.next && path.split("?")[0] + new URL(page.next).search;

export async function every(path) {
  const page = await read(path);
  return page.next ? [...page.items, ...(await every(following(path, page)))] : page.items;
}

let described = null;

/** The schemas of the upload form and of each method's spec, with every `$ref` followed. */
export async function schemas() {
  described ??= await read("openapi.json");
  const components = described.components.schemas;
  const follow = (node) => {
    if (Array.isArray(node)) return node.map(follow);
    if (node === null || typeof node !== "object") return node;
    const { $ref, ...own } = node;
    const whole = { ...components[$ref?.split("/").pop()], ...own };
    return Object.fromEntries(Object.entries(whole).map(([name, value]) => [name, follow(value)]));
  };
  const body = (path, type) => follow(described.paths[path].post.requestBody.content[type].schema);
  return {
    upload: body("/v1/networks", "multipart/form-data"),
    spec: body("/v1/jobs", "application/json").properties.spec,
  };
}
