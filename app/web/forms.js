// Makes forms from JSON schemas. Each gives its `element`, and `read()` for what was filled in.
// An untouched field is left out, so that the service's defaults and presets apply.

import { h, prose, titled } from "./dom.js";

let nextId = 0;

const branches = (schema) => schema.anyOf?.flatMap(branches) ?? [schema];
const constants = (schema) =>
  schema.enum ?? ("const" in schema ? [schema.const] : schema.type === "boolean" ? [true, false] : []);
const shown = (value) => (typeof value === "boolean" ? (value ? "yes" : "no") : String(value));
const items = (text) => text.split(",").map((item) => item.trim()).filter(Boolean);

/** Text as the type that the schema wants. What fits none stays text, for the service to refuse. */
function parse(text, schema, name) {
  const kinds = branches(schema);
  const kind = (...types) => kinds.find((each) => types.includes(each.type));
  if (kinds.flatMap(constants).includes(text)) return text;
  if (kind("array", "object") && /^[[{]/.test(text)) {
    try {
      return JSON.parse(text);
    } catch (error) {
      throw new Error(`${name}: this is not valid JSON. ${error.message}`);
    }
  }
  if (kind("array")) return items(text).map((item) => parse(item, kind("array").items, name));
  if (kind("object")) return Object.fromEntries(items(text).map((item) => [item, item]));
  const isNumber = kind("number") || !kind("string") ? isFinite(text) : /^(0|-?[1-9]\d*)$/.test(text);
  return kind("integer", "number") && isNumber ? Number(text) : text;
}

function field(name, schema, { given, found, attributes = [] }) {
  if (schema.discriminator) return nestedSpec(name, schema);
  const id = `field-${nextId++}`;
  const kinds = branches(schema).filter((kind) => kind.type !== "null");
  const has = (type) => kinds.some((kind) => kind.type === type);
  const choices = kinds.flatMap(constants);
  const usual = found?.[name] ?? schema.default;
  const hint = usual == null || typeof usual === "object" ? "" : shown(usual);
  const common = { id, name, "aria-describedby": `${id}-help` };
  let control, read;
  let suggestions = [];
  if (schema.format === "binary") {
    control = h("input", { ...common, type: "file" });
    if (given?.[name]) {
      const kept = new DataTransfer();
      kept.items.add(given[name]);
      control.files = kept.files;
    }
    read = () => control.files[0];
  } else if (kinds.every((kind) => constants(kind).length)) {
    control = h("select", common,
      h("option", { value: "" }, hint ? `${hint} (${found ? "as read" : "default"})` : "not set"),
      choices.map((choice) => h("option", { selected: choice === given?.[name] }, shown(choice))));
    read = () => choices[control.selectedIndex - 1];
  } else {
    suggestions = has("object") ? attributes : choices;
    const list = suggestions.length ? `${id}-list` : null;
    control = h("input", { ...common, list, placeholder: hint, value: given?.[name], autocomplete: "off" });
    read = () => (control.value.trim() ? parse(control.value.trim(), schema, name) : undefined);
  }
  const how = has("object") ? " Type attribute names, or JSON." : has("array") ? " Separate with commas." : "";
  const element = h("div", {},
    h("label", { for: id }, titled(name)),
    control,
    h("datalist", { id: `${id}-list` }, suggestions.map((value) => h("option", { value }))),
    h("small", { id: `${id}-help` }, prose(schema.description), how));
  const [blank, key] = control.options ? [control.options[0], "text"] : [control, "placeholder"];
  const plain = blank[key];
  return { element, read, showDefault: (known) => hint && (blank[key] = known ? plain : "as in the preset") };
}

/** `context` may have the values `given` before, those `found` in a file, and node `attributes`. */
export function fields(properties, context = {}) {
  const parts = properties.map(([name, schema]) => [name, field(name, schema, context)]);
  const values = () => parts.map(([name, part]) => [name, part.read()]);
  // A preset changes defaults in ways that the schema does not tell.
  const onchange = ({ target }) =>
    target.name === "preset" && parts.forEach(([, part]) => part.showDefault?.(!target.value));
  return {
    element: h("div", { class: "fields", onchange }, parts.map(([, part]) => part.element)),
    read: () => Object.fromEntries(values().filter(([, value]) => value !== undefined)),
  };
}

/** A choice among the methods of a union, with the options of the chosen one. */
export function specForm(union, context = {}) {
  const group = `method-${nextId++}`;
  const methods = union.oneOf.map(({ description, properties: { method, seed, ...options } }) => ({
    name: method.const,
    description,
    form: fields(Object.entries({ ...options, seed }), context),
  }));
  let [chosen] = methods;
  const holder = h("div", {}, chosen.form.element);
  const card = (method) => {
    const onchange = () => holder.replaceChildren((chosen = method).form.element);
    return h("label", { class: "card" },
      h("span", {},
        h("input", { type: "radio", name: group, value: method.name, checked: method === chosen, onchange }),
        titled(method.name)),
      h("small", {}, method.description));
  };
  const element = h("div", {},
    h("div", { class: "cards", role: "radiogroup", "aria-label": "Method" }, methods.map(card)),
    h("details", {}, h("summary", {}, context.heading ?? "Options"), holder));
  return { element, read: () => ({ method: chosen.name, ...chosen.form.read() }) };
}

function nestedSpec(name, union) {
  const { element, read } = specForm(union, { heading: `Options of the ${name}` });
  return { element: h("fieldset", {}, h("legend", {}, union.description), element), read };
}
