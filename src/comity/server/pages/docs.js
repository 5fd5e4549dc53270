// Shows the OpenAPI document.

function make(tag, ...children) {
  const node = document.createElement(tag);
  node.append(...children);
  return node;
}

// Text, with the parts between backticks as code.
const prose = (text = "") => text.split("`").map((part, index) => (index % 2 ? make("code", part) : part));

function typeOf(schema) {
  if (schema.$ref) {
    const name = schema.$ref.split("/").pop();
    return [Object.assign(make("a", name), { href: `#${name}` })];
  }
  if (schema.anyOf) return typeOf(schema.anyOf[0]);
  if (schema.items) return ["list of ", ...typeOf(schema.items)];
  if (typeof schema.additionalProperties === "object") return ["map of ", ...typeOf(schema.additionalProperties)];
  return [schema.type];
}

function fields(entries) {
  const list = make("dl");
  for (const [name, type, description] of entries) {
    list.append(make("dt", make("code", name), " ", ...type), make("dd", ...prose(description)));
  }
  return list;
}

function bodies(name, content = {}) {
  return Object.entries(content)
    .filter(([, { schema }]) => schema.$ref || schema.type)
    .map(([media, { schema }]) => [name, schema.$ref ? typeOf(schema) : [media]]);
}

const api = await (await fetch("openapi.json")).json();
const { schemas } = api.components;
const main = document.querySelector("main");

for (const [path, methods] of Object.entries(api.paths)) {
  for (const [method, { description, parameters = [], requestBody, responses }] of Object.entries(methods)) {
    const section = make(
      "section",
      make("h2", make("code", `${method.toUpperCase()} ${path}`)),
      make("p", ...prose(description)),
      fields([
        ...parameters.map(({ name, schema }) => [`?${name}`, typeOf(schema)]),
        ...bodies("body", requestBody?.content),
        ...bodies("response", responses[200].content),
        ...bodies("error", responses.default?.content),
      ]),
    );
    const request = schemas[requestBody?.content["application/json"]?.schema.$ref.split("/").pop()];
    for (const example of request?.examples ?? []) {
      section.append(make("pre", `curl ${new URL(`.${path}`, location)} -d '${JSON.stringify(example)}'`));
    }
    main.append(section);
  }
}

for (const [name, { description, properties }] of Object.entries(schemas)) {
  const entries = Object.entries(properties).map(([field, schema]) => [field, typeOf(schema), schema.description]);
  const section = make("section", make("h2", name), make("p", ...prose(description)), fields(entries));
  main.append(Object.assign(section, { id: name }));
}
