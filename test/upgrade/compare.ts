// Two ways to hold today's JSON to the last release's. Each gives what is wrong, in words, and allows new fields.

const typeOf = (value) => (value === null ? 'null' : Array.isArray(value) ? 'array' : typeof value);
const shown = (value) => (value === undefined ? 'missing' : JSON.stringify(value).slice(0, 200));

/** For the same data, read twice. The fields named in `varying` only have to keep their type. */
export function changedValues(before, after, varying: string[] = [], path = ''): string[] {
  const changed = [`${path} was ${shown(before)}, and is ${shown(after)}`];
  if (typeOf(before) !== typeOf(after)) return changed;
  if (before === null || typeof before !== 'object')
    return before === after || varying.includes(path.split('.').at(-1)) ? [] : changed;
  if (Array.isArray(before) && before.length !== after.length) return changed;
  return Object.keys(before).flatMap((key) =>
    changedValues(before[key], after[key], varying, `${path}.${key}`),
  );
}

/**
 * For the same action, done twice, where ids, times and sentences differ. Each field keeps its type, and flags, exit
 * codes and keywords such as `idle` keep their value.
 */
export function lostFields(before, after): string[] {
  const kept = new Set(shapeOf(after));
  return shapeOf(before).filter((fact) => !kept.has(fact));
}

/** Facts such as `.state is "idle"`. A list has those of any of its items, and notes the fields that all have. */
function shapeOf(value, path = ''): string[] {
  const facts = [`${path} has the type ${typeOf(value)}`];
  if (isList(value)) {
    const items = Object.values(value).map((item) => shapeOf(item, `${path}[]`));
    const inAll = (items[0] ?? []).filter(
      (fact) => fact.includes(' has the type ') && items.every((item) => item.includes(fact)),
    );
    facts.push(...items.flat(), ...inAll.map((fact) => `${fact} in every item`));
  } else if (typeOf(value) === 'object') {
    facts.push(...Object.keys(value).flatMap((key) => shapeOf(value[key], `${path}.${key}`)));
  } else if (isRepeatable(value, path)) {
    facts.push(`${path} is ${JSON.stringify(value)}`);
  }
  return [...new Set(facts)];
}

/** An object whose keys are numbers, such as those of journal entries, counts too. */
function isList(value) {
  return value !== null && typeof value === 'object' && Object.keys(value).every((key) => /^\d+$/.test(key));
}

function isRepeatable(value, path) {
  if (typeof value === 'boolean' || /\.(code|exitCode|exit_code)$/.test(path)) return true;
  // A random id can look like a word.
  const isId = /(Id|(?<!actor)\.id|\.request)$/.test(path) || /^[a-z][^\W_aeiou]{5}$/.test(value);
  return typeof value === 'string' && /^[a-z][a-z._-]*$/.test(value) && !isId;
}

/** Prometheus text as an object: each series with its number, and each metric with its type. */
export function metricsIn(text) {
  const types = [...text.matchAll(/^# (TYPE \S+) (\w+)$/gm)].map(([, name, type]) => [name, type]);
  const series = [...text.matchAll(/^(\w\S*) (\S+)$/gm)].map(([, name, value]) => [name, JSON.parse(value)]);
  return Object.fromEntries([...types, ...series]);
}
