// A schema in the engine, with the struct of each class and call.

import { arrange, codecOf } from "./values.js";

/** @import { Engine } from "./engine.js" */

/**
 * @typedef {"bool" | "reference" | { integer: { bits: number, signed?: boolean } } | { float: { bits: number } }
 *   | { angle: {} } | { rotation: {} } | { string: {} } | { bytes: {} } | { option: Type }
 *   | { array: { of: Type, len: number } } | { list: { of: Type } } | { map: { key: Type, value: Type } }
 *   | { struct: { fields: Field[] } } | { enum: { variants: Variant[] } }} Type
 * @typedef {{ name: string, type: Type }} Field
 * @typedef {{ name: string, fields?: Field[] }} Variant
 * @typedef {{ name: string, optional?: boolean, properties: Field[], components?: Part[] }} Part
 * @typedef {{ name: string, fullName: string, type: Type, isOwn: boolean, needs: number }} Member
 */

/**
 * Adds a class's properties and its optional components, in the engine's order.
 * `needs` is the place of the component that they are in, or -1.
 * @param {Part} part @param {Member[]} members @param {number} needs @param {boolean} isOwn
 */
function addMembers(part, members, needs, isOwn) {
  if (part.optional && !isOwn) {
    needs = members.push({ name: part.name, fullName: part.name, type: "bool", isOwn, needs: -1 }) - 1;
  }
  for (const { name, type } of part.properties) {
    members.push({ name, fullName: `${part.name}.${name}`, type, isOwn, needs });
  }
  for (const component of part.components ?? []) addMembers(component, members, needs, false);
  return members;
}

export class ActorClass {
  #engine;
  #members;

  /** @param {Engine} engine @param {bigint} schema @param {Part} declared @param {number} out Room for a handle. */
  constructor(engine, schema, declared, out) {
    const members = addMembers(declared, [], -1, true);
    const { placed, size } = arrange(members.map(({ type }) => codecOf(type)));
    engine.call("repgraph_layout_new", schema, engine.lendText(declared.name), size, out);
    this.name = declared.name;
    this.layout = engine.view.getBigUint64(out, true);
    /** Where the engine writes one actor's struct. */
    this.struct = engine.allocate(size);
    this.#engine = engine;
    this.#members = placed.map(({ read, offset, size, fieldType }, at) => {
      const { name, fullName, isOwn, needs } = /** @type {Member} */ (members[at]);
      engine.call("repgraph_layout_add", this.layout, engine.lendText(fullName), fieldType, offset, size);
      const isShared = members.filter((other) => other.name === name).length > 1;
      return { name: isShared && !isOwn ? fullName : name, read, offset, flag: placed[needs]?.offset };
    });
  }

  /** What is in its struct now. */
  read() {
    const [engine, struct] = [this.#engine, this.struct];
    const present = this.#members.filter(({ flag }) => flag === undefined || engine.bytes[struct + flag]);
    return Object.fromEntries(present.map(({ name, read, offset }) => [name, read(engine, struct + offset)]));
  }

  /** Its place in a change's mask, or -1. @param {string} name */
  bitOf(name) {
    return this.#members.findIndex((member) => member.name === name);
  }
}

export class Schema {
  /** @param {Engine} engine @param {string | object} manifest */
  constructor(engine, manifest) {
    const out = engine.allocate(8);
    const json = typeof manifest === "string" ? manifest : JSON.stringify(manifest);
    engine.call("repgraph_schema_from_manifest", engine.lendText(json), out);
    this.handle = engine.view.getBigUint64(out, true);

    // The engine writes it back as plain JSON, with no comments. The first call only asks for its size.
    engine.unchecked("repgraph_schema_manifest")(this.handle, 0, 0, out);
    const size = engine.view.getUint32(out, true);
    const text = engine.allocate(size);
    engine.call("repgraph_schema_manifest", this.handle, text, size, out);
    /** @type {{ classes: Part[], calls: { name: string, type: Type, input?: boolean }[] }} */
    const { classes, calls } = JSON.parse(engine.text(text, size - 1));
    engine.free(text, size);

    this.classes = classes.map((declared) => new ActorClass(engine, this.handle, declared, out));
    this.calls = calls.map(({ name, type, input }, index) => ({ name, index, isInput: input, ...codecOf(type) }));
  }

  /** @param {string} name */
  call(name) {
    const found = this.calls.find((call) => call.name === name);
    if (!found) throw new TypeError(`the schema has no call ${JSON.stringify(name)}`);
    return found;
  }
}
