import { checkView } from './block-kit.js';
import { escapeText } from './composer.js';
import { controlNamed, controlsIn, FormState, offered, stateOf } from './form-state.js';
import { replaceView, showView } from './methods/views.js';
import { handleOf } from './pings.js';
import { buttonsOf, labelOf } from './reader.js';
import { Violation } from './refusal.js';
import { openInteraction, showResponse } from './responses.js';
import { APP_ID, BOT, onWire, TEAM } from './workspace.js';

const isView = (surface) => surface.type === 'modal' || surface.type === 'home';
const isEmpty = ({ type: _type, ...state }) =>
  Object.values(state).every((value) => !value || value.length === 0);

/** Slash commands, buttons, menus, modals and the Home tab, as a person uses them. */
export function interactions(workspace, defaults) {
  const forms = new FormState();
  const current = (surface) => workspace.find(surface.channel, surface.ts) ?? surface;

  function interact(type, user, fields) {
    if (!workspace.manifest.settings.interactivity?.is_enabled)
      throw new Error('The manifest has no interactivity');
    return workspace.hub.request('interactive', {
      type,
      token: 'verification-token',
      api_app_id: APP_ID,
      team: { id: TEAM.id, domain: TEAM.domain },
      user: { id: user, username: handleOf(user), name: handleOf(user), team_id: TEAM.id },
      enterprise: null,
      is_enterprise_install: false,
      ...fields,
    });
  }

  async function act(user, surface, { block, element }, detail, values) {
    const state = { values: forms.values(surface, user, values) };
    const { channel, ts, thread_ts, ephemeral = false } = surface;
    const { context, trigger_id, response_url } = openInteraction(workspace, {
      user,
      channel,
      source: surface,
    });
    const where = isView(surface)
      ? { container: { type: 'view', view_id: surface.id }, view: { ...surface, state } }
      : {
          container: {
            type: 'message',
            message_ts: ts,
            channel_id: channel,
            is_ephemeral: ephemeral,
            thread_ts,
          },
          channel: { id: channel, name: workspace.channel(channel).name },
          message: ephemeral ? undefined : onWire(surface),
          state,
          response_url,
        };
    const action = {
      block_id: block.block_id,
      action_id: element.action_id,
      action_ts: workspace.ts(),
      ...detail,
    };
    const ack = await interact('block_actions', user, { ...where, trigger_id, actions: [action] });
    return { ack, replies: context.replies };
  }

  /** A bad acknowledgement has nobody to answer to, so it is only recorded. */
  function fromAck(show) {
    try {
      show();
    } catch (error) {
      if (!(error instanceof Violation)) throw error;
      workspace.violate('ack', error.code, error.detail);
    }
  }

  return {
    async slash({ user = defaults.user, channel = defaults.channel, text = '', command = '/hero', thread }) {
      if (thread) throw new Error(`${command} is not supported in threads`);
      const declared = workspace.manifest.features.slash_commands?.some((each) => each.command === command);
      if (!declared || !workspace.scopes.includes('commands'))
        throw new Error(`${command} is not a valid command`);
      const { kind, name } = workspace.channel(channel);
      const { context, ...handles } = openInteraction(workspace, { user, channel });
      const ack = await workspace.hub.request('slash_commands', {
        token: 'verification-token',
        team_id: TEAM.id,
        team_domain: TEAM.domain,
        channel_id: channel,
        channel_name: kind === 'groups' ? 'privategroup' : name,
        user_id: user,
        user_name: handleOf(user),
        command,
        text: escapeText(text.trim()),
        api_app_id: APP_ID,
        is_enterprise_install: 'false',
        ...handles,
      });
      if (ack?.text || ack?.blocks) fromAck(() => showResponse(workspace, context, ack));
      return { ack, replies: context.replies };
    },

    async click({ user = defaults.user, message, view, label, values, stale = false }) {
      const surface = stale ? message : current(message ?? view);
      const matches = (text) => (label instanceof RegExp ? label.test(text) : text === label);
      const control = controlsIn(surface).find(
        ({ element }) => element.type === 'button' && matches(labelOf(element)),
      );
      if (!control) throw new Error(`No button "${label}" among: ${buttonsOf(surface).join(', ') || 'none'}`);
      const { type, text, value, style } = control.element;
      return act(user, surface, control, { type, text, value, style }, values);
    },

    async choose({ user = defaults.user, message, view, field, option, options = option }) {
      const surface = current(message ?? view);
      const offersAll = ({ element }) => [options].flat().every((choice) => offered(element, choice));
      const control = field ? controlNamed(surface, field) : controlsIn(surface).find(offersAll);
      if (!control) throw new Error(`Nothing here offers "${options}"`);
      const detail = stateOf(control.element, options);
      forms.enter(surface, user, control, options);
      if (control.block.type === 'input' && !control.block.dispatch_action) return { replies: [] };
      return act(user, surface, control, detail);
    },

    async submitView({
      view = workspace.views.findLast((each) => !each.closed),
      user = view?.user,
      values,
    } = {}) {
      if (!view?.submit || view.closed) throw new Error('No modal with a submit button is open');
      const state = { values: forms.values(view, user, values) };
      for (const { block, element } of controlsIn(view))
        if (
          block.type === 'input' &&
          !block.optional &&
          isEmpty(state.values[block.block_id][element.action_id])
        )
          throw new Error(`Please complete this required field: ${block.label.text}`);

      const { trigger_id } = openInteraction(workspace, { user });
      const ack = await interact('view_submission', user, {
        view: { ...view, state },
        trigger_id,
        response_urls: [],
      });
      const next = ack?.response_action;
      if (next === 'update') fromAck(() => replaceView(workspace, view, ack.view));
      if (next === 'push') fromAck(() => showView(workspace, user, checkView(ack.view, 'modal')));
      view.closed = !next || next === 'clear';
      return { ack, errors: ack?.errors };
    },

    openHome(user = defaults.user) {
      const channel = workspace.directChannel(BOT.user, user).id;
      const view = workspace.homes.get(user);
      workspace.emit('app_home_opened', undefined, {
        type: 'app_home_opened',
        user,
        channel,
        tab: 'home',
        view,
      });
    },
  };
}
