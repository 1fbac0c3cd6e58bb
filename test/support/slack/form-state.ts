import { controlsOf, optionsOf } from './block-kit.js';
import { labelOf } from './reader.js';

const MULTIPLE = ['checkboxes', 'multi_static_select'];

export const controlsIn = (surface) =>
  (surface.blocks ?? []).flatMap((block) => controlsOf(block).map((element) => ({ block, element })));

export const offered = (element, choice) =>
  optionsOf(element).find((option) => labelOf(option) === choice || option.value === choice);

/** A control's entry in `state.values`: what was entered, else what it began with. */
export function stateOf(element, entered) {
  const { type } = element;
  const pick = (choice) => {
    const option = offered(element, choice);
    if (!option)
      throw new Error(`No option "${choice}" among: ${optionsOf(element).map(labelOf).join(', ')}`);
    return option;
  };
  if (type === 'plain_text_input') return { type, value: (entered ?? element.initial_value) || null };
  if (type === 'conversations_select')
    return { type, selected_conversation: entered ?? element.initial_conversation ?? null };
  if (MULTIPLE.includes(type))
    return { type, selected_options: entered ? [entered].flat().map(pick) : (element.initial_options ?? []) };
  return { type, selected_option: entered ? pick(entered) : (element.initial_option ?? null) };
}

/** The control that has this action id, block id, input label or placeholder. */
export function controlNamed(surface, name) {
  const names = ({ block, element }) => [
    element.action_id,
    block.block_id,
    block.label?.text,
    labelOf(element),
  ];
  const found = controlsIn(surface).find((control) => names(control).includes(name));
  if (!found)
    throw new Error(`No field "${name}" among: ${controlsIn(surface).flatMap(names).filter(Boolean)}`);
  return found;
}

/** What each person has entered on each message or view. It lasts while the block and action ids do. */
export class FormState {
  #entries = new WeakMap();

  enter(surface, user, { block, element }, value) {
    if (!this.#entries.has(surface)) this.#entries.set(surface, new Map());
    this.#entries.get(surface).set(`${user} ${block.block_id} ${element.action_id}`, value);
  }

  values(surface, user, named = {}) {
    for (const [name, value] of Object.entries(named))
      this.enter(surface, user, controlNamed(surface, name), value);
    const values = {};
    for (const { block, element } of controlsIn(surface)) {
      if (['button', 'overflow'].includes(element.type)) continue;
      const entered = this.#entries.get(surface)?.get(`${user} ${block.block_id} ${element.action_id}`);
      values[block.block_id] = { ...values[block.block_id], [element.action_id]: stateOf(element, entered) };
    }
    return values;
  }
}
