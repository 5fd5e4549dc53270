// Shows the OpenAPI document, with a sample call and reply for each route.

import { ask, key, make, signIn, styled } from "./common.js";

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
  return [schema.enum?.join(", ") ?? schema.type ?? "any"];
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

const forShell = (word) => `'${word.replaceAll("'", "'\\''")}'`;

function curl(method, path, sample, secret) {
  const words = ["curl", forShell(new URL(`.${sample.path ?? path}`, location).href)];
  if (secret) words.push("-H", forShell(`Authorization: Bearer ${secret}`));
  if (method === "post") words.push("--data-binary", forShell(spelled(sample.body ?? {})));
  return words.join(" ");
}

const spelled = (value, indent) => (typeof value === "string" ? value : JSON.stringify(value, null, indent));

const [api, samples] = await Promise.all([ask("openapi.json"), ask("samples.json")]);
const main = document.querySelector("main");
const commands = [];

for (const [path, methods] of Object.entries(api.paths)) {
  for (const [method, { description, parameters = [], requestBody, responses, security }] of Object.entries(methods)) {
    const route = `${method.toUpperCase()} ${path}`;
    const section = make(
      "section",
      make("h2", make("code", route)),
      make("p", ...prose(description)),
      fields([
        ...parameters.map((each) => [(each.in === "query" ? "?" : "") + each.name, typeOf(each.schema), each.description]),
        ...bodies("body", requestBody?.content),
        ...bodies("response", responses[200].content),
        ...bodies("error", responses.default?.content),
      ]),
    );
    if (samples[route]) {
      const command = styled("command", "pre");
      commands.push((secret) => (command.textContent = curl(method, path, samples[route], security && secret)));
      const reply = Object.assign(styled("reply", "pre", spelled(samples[route].reply, 2)), { tabIndex: 0 });
      section.append(make("h3", "Sample call"), command, make("h3", "Sample reply"), reply);
    }
    main.append(section);
  }
}

for (const [name, schema] of Object.entries(api.components.schemas)) {
  const entries = Object.entries(schema.properties ?? {}).map(([field, each]) => [field, typeOf(each), each.description]);
  const about = schema.properties ? prose(schema.description) : typeOf(schema);
  main.append(Object.assign(make("section", make("h2", name), make("p", ...about), fields(entries)), { id: name }));
}

// The reference needs no key. Until one is given, the commands show where it goes.
for (const write of commands) write(key() || "YOUR_KEY");
const { has_keys } = await signIn();
for (const write of commands) write(has_keys && key());
