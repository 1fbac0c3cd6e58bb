import { z } from 'zod';
import { Violation } from './refusal.js';
import { asStored } from './stored-markdown.js';

const upTo = (max) => z.string().min(1).max(max);
const flag = z.boolean().optional();
const typed = (type, shape = {}) => z.strictObject({ type: z.literal(type), ...shape });
const oneOf = (...schemas) => z.discriminatedUnion('type', schemas);
const list = (item, max) => z.array(item).min(1).max(max);

const plain = (max) => typed('plain_text', { text: upTo(max), emoji: flag });
const mrkdwn = (max) => typed('mrkdwn', { text: upTo(max), verbatim: flag });
const anyText = (max) => oneOf(plain(max), mrkdwn(max));
const style = z.enum(['primary', 'danger']).optional();
const confirm = z.strictObject({
  title: plain(100),
  text: anyText(300),
  confirm: plain(30),
  deny: plain(30),
  style,
});
const option = (text) =>
  z.strictObject({ text: text(75), value: upTo(75), description: text(75).optional() });

const control = (type, shape) => typed(type, { action_id: upTo(255).optional(), ...shape });
const chooser = (type, shape) =>
  control(type, { confirm: confirm.optional(), focus_on_load: flag, ...shape });
const placeholder = plain(150).optional();
const menu = {
  placeholder,
  options: list(option(plain), 100).optional(),
  option_groups: list(
    z.strictObject({ label: plain(75), options: list(option(plain), 100) }),
    100,
  ).optional(),
};
const button = control('button', {
  text: plain(75),
  value: upTo(2000).optional(),
  url: z.url().max(3000).optional(),
  style,
  confirm: confirm.optional(),
  accessibility_label: upTo(75).optional(),
});
const overflow = chooser('overflow', { options: list(option(plain).extend({ url: z.url().optional() }), 5) });
const select = chooser('static_select', { ...menu, initial_option: option(plain).optional() });
const multiSelect = chooser('multi_static_select', {
  ...menu,
  initial_options: list(option(plain), 100).optional(),
  max_selected_items: z.int().min(1).optional(),
});
const checkboxes = chooser('checkboxes', {
  options: list(option(anyText), 10),
  initial_options: list(option(anyText), 10).optional(),
});
const radios = chooser('radio_buttons', {
  options: list(option(anyText), 10),
  initial_option: option(anyText).optional(),
});
const channelSelect = chooser('conversations_select', {
  placeholder,
  initial_conversation: upTo(32).optional(),
  default_to_current_conversation: flag,
  filter: z.object({}).optional(),
});
const textInput = control('plain_text_input', {
  placeholder,
  initial_value: z.string().max(3000).optional(),
  multiline: flag,
  min_length: z.int().min(0).max(3000).optional(),
  max_length: z.int().min(1).max(3000).optional(),
  focus_on_load: flag,
  dispatch_action_config: z.strictObject({ trigger_actions_on: z.array(z.string()) }).optional(),
});
const image = typed('image', { image_url: z.url().max(3000), alt_text: upTo(2000) });

const leaf = (type, shape) =>
  typed(type, {
    ...shape,
    style: z.strictObject({ bold: flag, italic: flag, strike: flag, code: flag }).optional(),
  });
const richText = leaf('text', { text: z.string().min(1) });
const richLink = leaf('link', { url: z.string().min(1), text: z.string().optional(), unsafe: flag });
const leaves = z.array(
  oneOf(
    richText,
    richLink,
    leaf('emoji', { name: upTo(100), unicode: z.string().optional(), skin_tone: z.int().optional() }),
    leaf('user', { user_id: upTo(32) }),
    leaf('channel', { channel_id: upTo(32) }),
    leaf('usergroup', { usergroup_id: upTo(32) }),
    leaf('broadcast', { range: z.enum(['here', 'channel', 'everyone']) }),
    leaf('date', { timestamp: z.int(), format: z.string(), fallback: z.string().optional() }),
  ),
);
const border = z.int().min(0).max(1).optional();
const richSection = typed('rich_text_section', { elements: leaves });

const block = (type, shape) => typed(type, { block_id: upTo(255).optional(), ...shape });
const richBlock = block('rich_text', {
  elements: z.array(
    oneOf(
      richSection,
      typed('rich_text_quote', { elements: leaves, border }),
      typed('rich_text_preformatted', {
        elements: z.array(oneOf(richText, richLink)).min(1),
        border,
        language: z.string().optional(),
      }),
      typed('rich_text_list', {
        style: z.enum(['bullet', 'ordered']),
        elements: z.array(richSection),
        indent: z.int().min(0).max(8).optional(),
        offset: z.int().optional(),
        border,
      }),
    ),
  ),
});

const anyBlock = oneOf(
  block('section', {
    text: anyText(3000).optional(),
    fields: list(anyText(2000), 10).optional(),
    accessory: oneOf(
      button,
      overflow,
      select,
      multiSelect,
      checkboxes,
      radios,
      channelSelect,
      image,
    ).optional(),
    expand: flag,
  }).refine((section) => section.text || section.fields, 'a section needs text or fields'),
  block('context', { elements: list(oneOf(plain(3000), mrkdwn(3000), image), 10) }),
  block('actions', {
    elements: list(oneOf(button, overflow, select, checkboxes, radios, channelSelect), 25),
  }),
  block('header', { text: plain(150) }),
  block('divider', {}),
  block('input', {
    label: plain(2000),
    element: oneOf(textInput, select, multiSelect, checkboxes, radios, channelSelect),
    hint: plain(2000).optional(),
    optional: flag,
    dispatch_action: flag,
  }),
  block('markdown', { text: upTo(12_000) }),
  block('table', {
    rows: list(list(oneOf(typed('raw_text', { text: z.string().min(1) }), richBlock), 20), 100),
    column_settings: z
      .array(
        z
          .strictObject({ align: z.enum(['left', 'center', 'right']).optional(), is_wrapped: flag })
          .nullable(),
      )
      .max(20)
      .optional(),
  }),
  richBlock,
);

const surface = {
  blocks: z.array(anyBlock).max(100),
  private_metadata: z.string().max(3000).optional(),
  callback_id: z.string().max(255).optional(),
  external_id: upTo(255).optional(),
};
const anyView = oneOf(
  typed('home', surface),
  typed('modal', {
    ...surface,
    title: plain(24),
    submit: plain(24).optional(),
    close: plain(24).optional(),
    clear_on_close: flag,
    notify_on_close: flag,
  }),
);

/** Every object in a tree of blocks, outermost first. */
export function* nodesIn(tree) {
  if (typeof tree !== 'object' || tree === null) return;
  if (!Array.isArray(tree)) yield tree;
  for (const child of Object.values(tree)) yield* nodesIn(child);
}

/** The interactive elements of one block. */
export function controlsOf(block) {
  const elements = block.type === 'actions' ? block.elements : [block.accessory ?? block.element];
  return elements.filter((element) => element && element.type !== 'image');
}

export function optionsOf(element) {
  return element.options ?? element.option_groups?.flatMap((group) => group.options) ?? [];
}

const textLength = (tree) =>
  [...nodesIn(tree)].reduce((sum, node) => sum + (typeof node.text === 'string' ? node.text.length : 0), 0);

function conform(schema, value, code) {
  const [issue] = schema.safeParse(value).error?.issues ?? [];
  if (issue) throw new Violation(code, `${issue.message} [json-pointer:/${issue.path.join('/')}]`);
}

function checkIdsAndChoices(blocks, code) {
  const unique = (what, values) => {
    const repeated = values.find((value, index) => value !== undefined && values.indexOf(value) !== index);
    if (repeated) throw new Violation(code, `${what} "${repeated}" already exists`);
  };
  unique(
    'block_id',
    blocks.map((each) => each.block_id),
  );
  for (const controls of blocks.map(controlsOf)) {
    unique(
      'action_id',
      controls.map((each) => each.action_id),
    );
    for (const element of controls) {
      const values = optionsOf(element).map((each) => each.value);
      unique('option value', values);
      if (element.type.endsWith('static_select') && values.length === 0)
        throw new Violation(code, 'a select needs options');
      const initial = element.initial_options ?? (element.initial_option ? [element.initial_option] : []);
      if (initial.some((each) => !values.includes(each.value)))
        throw new Violation(code, 'an initial option must be one of the options');
    }
  }
}

/** Slack gives an id to each block and control that has none. */
function withIds(blocks) {
  const named = structuredClone(blocks);
  named.forEach((each, position) => {
    each.block_id ??= `auto${position}`;
    for (const [index, element] of controlsOf(each).entries())
      element.action_id ??= `auto${position}.${index}`;
  });
  return named;
}

/** Returns the blocks as Slack would store them, or throws what Slack would answer. */
export function checkMessageBlocks(blocks) {
  if (!Array.isArray(blocks)) throw new Violation('invalid_blocks_format', 'blocks must be an array');
  conform(z.array(anyBlock).max(50), blocks, 'invalid_blocks');
  checkIdsAndChoices(blocks, 'invalid_blocks');
  const ofType = (type) => blocks.filter((each) => each.type === type);
  if (ofType('table').length > 1) throw new Violation('invalid_blocks', 'only_one_table_allowed');
  if (textLength(ofType('table')) > 10_000)
    throw new Violation('invalid_blocks', 'a table holds 10,000 characters');
  if (textLength(ofType('markdown')) > 12_000)
    throw new Violation('msg_blocks_too_long', 'markdown blocks hold 12,000 characters in all');
  if (textLength(blocks) > 13_200)
    throw new Violation('msg_blocks_too_long', 'blocks hold 13,200 characters in all');
  if (asStored(blocks).length > 50)
    throw new Violation('invalid_blocks', 'the markdown makes over 50 blocks');
  return withIds(blocks);
}

export function checkView(view, type) {
  conform(anyView, view, 'invalid_arguments');
  if (view.type !== type) throw new Violation('invalid_arguments', `the view must be of type ${type}`);
  checkIdsAndChoices(view.blocks, 'invalid_arguments');
  const has = (blockType) => view.blocks.some((each) => each.type === blockType);
  if (has('markdown')) throw new Violation('invalid_arguments', 'markdown blocks work only in messages');
  if (type === 'modal' && has('input') && !view.submit)
    throw new Violation('invalid_arguments', 'a modal with inputs needs a submit button');
  if (Buffer.byteLength(JSON.stringify(view)) > 250_000) throw new Violation('view_too_large');
  return { private_metadata: '', callback_id: '', ...view, blocks: withIds(view.blocks) };
}
