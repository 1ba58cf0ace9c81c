// Values between JavaScript and the structs of the C API. docs/browsers.md and docs/c.md have the two tables.

/** @import { Engine } from "./engine.js" */
/** @import { Field, Type, Variant } from "./manifest.js" */

/**
 * @typedef {object} Codec
 * @property {number} size
 * @property {number} align
 * @property {number} fieldType Its `RepgraphFieldType`.
 * @property {(engine: Engine, place: number) => any} read
 * @property {(engine: Engine, place: number, value: any, path: string) => void} write The memory is all zeros.
 */

const [BOOL, U8, U32, I8, F32, F64, ACTOR, STRING, SLICE, STRUCT] = [1, 2, 4, 6, 10, 11, 12, 13, 14, 15];

/** @param {unknown} isRight @param {string} path @param {string} wanted */
function expect(isRight, path, wanted) {
  if (!isRight) throw new TypeError(`${path} must be ${wanted}`);
}

/** @param {Type} type @returns {Codec} */
export function codecOf(type) {
  if (type === "bool") return scalar("Uint8", BOOL, "a boolean", (value) => typeof value === "boolean", Boolean);
  if (type === "reference") return reference();
  if ("integer" in type) return integer(type.integer.bits, type.integer.signed ?? false);
  if ("float" in type) return float(type.float.bits);
  if ("angle" in type) return float(32);
  if ("rotation" in type) return array(float(32), 4);
  if ("string" in type) return text();
  if ("bytes" in type) return bytes();
  if ("option" in type) return option(type.option);
  if ("array" in type) return array(codecOf(type.array.of), type.array.len);
  if ("list" in type) return list(codecOf(type.list.of));
  if ("map" in type) return map(codecOf(type.map.key), codecOf(type.map.value));
  return "struct" in type ? struct(type.struct.fields) : enumeration(type.enum.variants);
}

/** Places them as a C struct does. @param {Codec[]} codecs */
export function arrange(codecs) {
  let [size, align] = [0, 1];
  const placed = codecs.map((codec) => {
    const offset = Math.ceil(size / codec.align) * codec.align;
    [size, align] = [offset + codec.size, Math.max(align, codec.align)];
    return { ...codec, offset };
  });
  return { placed, size: Math.ceil(size / align) * align, align };
}

/**
 * @param {string} name As in DataView's methods. @param {number} fieldType @param {string} wanted
 * @param {(value: any) => boolean} fits @param {(raw: any) => unknown} convert @returns {Codec}
 */
function scalar(name, fieldType, wanted, fits, convert = (raw) => raw) {
  const size = Number(/\d+/.exec(name)) / 8;
  const [get, set] = ["get", "set"].map((verb) => Reflect.get(DataView.prototype, verb + name));
  return {
    size,
    align: size,
    fieldType,
    read: (engine, place) => convert(get.call(engine.view, place, true)),
    write(engine, place, value, path) {
      expect(fits(value), path, wanted);
      set.call(engine.view, place, name.startsWith("Big") ? BigInt(value ?? 0) : value, true);
    },
  };
}

/** @param {number} bits @param {boolean} signed */
function integer(bits, signed) {
  const wrap = signed ? BigInt.asIntN : BigInt.asUintN;
  /** @param {any} value */
  const fits = (value) =>
    (Number.isSafeInteger(value) || (bits === 64 && typeof value === "bigint")) &&
    wrap(bits, BigInt(value)) === BigInt(value);
  const name = `${bits === 64 ? "Big" : ""}${signed ? "Int" : "Uint"}${bits}`;
  const wanted = `a whole number that fits ${signed ? "an i" : "a u"}${bits}`;
  return scalar(name, (signed ? I8 : U8) + Math.log2(bits / 8), wanted, fits);
}

/** @param {number} bits */
function float(bits) {
  return scalar(`Float${bits}`, bits === 64 ? F64 : F32, "a number", (value) => typeof value === "number");
}

function reference() {
  /** @param {any} id */
  const fits = (id) => id === null || (typeof id === "bigint" && BigInt.asUintN(64, id) === id);
  return scalar("BigUint64", ACTOR, "an actor's id, or null", fits, (id) => id || null);
}

/** @returns {Codec} */
function text() {
  return {
    ...bytes(),
    fieldType: STRING,
    read: (engine, place) => engine.text(...engine.slice(place)),
    write(engine, place, value, path) {
      expect(typeof value === "string", path, "a string");
      engine.setSlice(place, engine.lendCopy(value));
    },
  };
}

/** @returns {Codec} */
function bytes() {
  return {
    size: 8,
    align: 4,
    fieldType: SLICE,
    read(engine, place) {
      const [data, length] = engine.slice(place);
      return engine.bytes.slice(data, data + length);
    },
    write(engine, place, value, path) {
      expect(value instanceof Uint8Array, path, "a Uint8Array");
      engine.setSlice(place, engine.lendCopy(value));
    },
  };
}

/** @param {Codec} element @param {number} length @returns {Codec} */
function array({ size, align, fieldType, read, write }, length) {
  return {
    size: size * length,
    align: length === 0 ? 1 : align,
    fieldType,
    read: (engine, place) => Array.from({ length }, (_, at) => read(engine, place + at * size)),
    write(engine, place, value, path) {
      expect(typeof value === "object" && value?.length === length, path, `an array of ${length}`);
      for (let at = 0; at < length; at++) write(engine, place + at * size, value[at], `${path}[${at}]`);
    },
  };
}

/** @param {Codec} element @returns {Codec} */
function list(element) {
  return {
    ...bytes(),
    read(engine, place) {
      const [data, length] = engine.slice(place);
      return array(element, length).read(engine, data);
    },
    write(engine, place, value, path) {
      expect(Array.isArray(value), path, "an array");
      const data = engine.lend(element.size * value.length);
      array(element, value.length).write(engine, data, value, path);
      engine.setSlice(place, [data, value.length]);
    },
  };
}

/** @param {Codec} key @param {Codec} value @returns {Codec} */
function map(key, value) {
  const entries = list(tuple([key, value]));
  return {
    ...entries,
    read: (engine, place) => new Map(entries.read(engine, place)),
    write(engine, place, value, path) {
      expect(value instanceof Map, path, "a Map");
      entries.write(engine, place, [...value], path);
    },
  };
}

/** @param {Codec[]} codecs @param {string[]} [names] For the errors. @returns {Codec} */
function tuple(codecs, names) {
  const { placed, size, align } = arrange(codecs);
  return {
    size,
    align,
    fieldType: STRUCT,
    read: (engine, place) => placed.map(({ read, offset }) => read(engine, place + offset)),
    write(engine, place, value, path) {
      expect(Array.isArray(value) && value.length === placed.length, path, `an array of ${placed.length}`);
      for (const [at, { write, offset }] of placed.entries()) {
        write(engine, place + offset, value[at], names ? `${path}.${names[at]}` : `${path}[${at}]`);
      }
    },
  };
}

/** A tuple is an array, unless it wraps one value. @param {Field[]} fields @returns {Codec} */
function struct(fields) {
  const [names, codecs] = [fields.map(({ name }) => name), fields.map(({ type }) => codecOf(type))];
  if (fields.length > 0 && names.every((name, at) => name === String(at))) {
    return codecs.length === 1 && codecs[0] ? { ...codecs[0], fieldType: STRUCT } : tuple(codecs);
  }
  const values = tuple(codecs, names);
  return {
    ...values,
    read(engine, place) {
      const read = values.read(engine, place);
      return Object.fromEntries(names.map((name, at) => [name, read[at]]));
    },
    write(engine, place, value, path) {
      expect(names.length === 0 || (value && typeof value === "object"), path, `an object of ${names.join(", ")}`);
      const given = names.map((name) => value[name]);
      values.write(engine, place, given, path);
    },
  };
}

/** Whether `null` is one of its values. @param {Type} type @returns {boolean} */
function isNullable(type) {
  if (typeof type === "string") return type === "reference";
  const [only, second] = "struct" in type ? type.struct.fields : [];
  return "option" in type || (only?.name === "0" && !second && isNullable(only.type));
}

/** @param {Type} of @returns {Codec} */
function option(of) {
  const value = isNullable(of) ? struct([{ name: "value", type: of }]) : codecOf(of);
  const { size, align } = arrange([codecOf("bool"), value]);
  return {
    size,
    align,
    fieldType: STRUCT,
    read: (engine, place) => (engine.bytes[place] ? value.read(engine, place + value.align) : null),
    write(engine, place, given, path) {
      if (given === null || given === undefined) return;
      engine.bytes[place] = 1;
      value.write(engine, place + value.align, given, path);
    },
  };
}

/** @param {Variant[]} variants @returns {Codec} */
function enumeration(variants) {
  const names = variants.map(({ name }) => name);
  const isPlain = variants.every(({ fields }) => !fields?.length);
  const { placed, size, align } = arrange([integer(32, false), ...variants.map(({ fields }) => struct(fields ?? []))]);
  return {
    size,
    align,
    fieldType: isPlain ? U32 : STRUCT,
    read(engine, place) {
      const tag = engine.view.getUint32(place, true);
      const [variant, held] = [names[tag], placed[tag + 1]];
      if (isPlain) return variant;
      return held && variants[tag]?.fields?.length
        ? { variant, value: held.read(engine, place + held.offset) }
        : { variant };
    },
    write(engine, place, given, path) {
      const tag = names.indexOf(isPlain ? given : given?.variant);
      expect(tag >= 0, isPlain ? path : `${path}.variant`, `one of ${names.join(", ")}`);
      engine.view.setUint32(place, tag, true);
      const held = placed[tag + 1];
      held?.write(engine, place + held.offset, given.value, `${path}.value`);
    },
  };
}
