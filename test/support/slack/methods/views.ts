import { checkView } from '../block-kit.js';
import { nested } from '../content.js';
import { Refusal, Violation } from '../refusal.js';
import { APP_ID, TEAM } from '../workspace.js';

export function showView(workspace, user, content) {
  const ids = { id: workspace.id('V'), hash: workspace.id('H'), team_id: TEAM.id, app_id: APP_ID };
  const view = { ...content, ...ids, user, closed: false };
  if (view.type === 'home') workspace.homes.set(user, view);
  else workspace.views.push(view);
  workspace.changed({ kind: 'view', view });
  return view;
}

export function replaceView(workspace, view, content) {
  Object.assign(view, checkView(content, view.type), { hash: workspace.id('H') });
  workspace.changed({ kind: 'view', view });
}

function open({ workspace, args }) {
  const content = checkView(nested(args.view, 'invalid_arguments'), 'modal');
  const trigger = workspace.triggers.get(args.trigger_id);
  if (!trigger) throw new Violation('invalid_trigger_id');
  if (trigger.used) throw new Violation('exchanged_trigger_id');
  if (Date.now() > trigger.expires) throw new Violation('expired_trigger_id');
  trigger.used = true;
  return { view: showView(workspace, trigger.user, content) };
}

function update({ workspace, args }) {
  const view = workspace.views.find((each) => each.id === args.view_id && !each.closed);
  if (!view) throw new Refusal('not_found');
  if (args.hash && args.hash !== view.hash) throw new Refusal('hash_conflict');
  replaceView(workspace, view, nested(args.view, 'invalid_arguments'));
  return { view };
}

function publish({ workspace, args }) {
  if (!workspace.manifest.features.app_home?.home_tab_enabled) throw new Violation('not_enabled');
  if (!workspace.users.includes(args.user_id)) throw new Refusal('user_not_found');
  if (args.hash && args.hash !== workspace.homes.get(args.user_id)?.hash) throw new Refusal('hash_conflict');
  return {
    view: showView(workspace, args.user_id, checkView(nested(args.view, 'invalid_arguments'), 'home')),
  };
}

export const viewMethods = {
  'views.open': { tier: 4, needs: ['trigger_id', 'view'], run: open },
  'views.update': { tier: 4, needs: ['view_id', 'view'], run: update },
  'views.publish': { tier: 4, needs: ['user_id', 'view'], run: publish },
};
