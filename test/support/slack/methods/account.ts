import { handleOf } from '../pings.js';
import { Refusal } from '../refusal.js';
import { APP_ID, BOT, TEAM } from '../workspace.js';

function authTest({ caller }) {
  if (caller.kind === 'app') return { app_name: 'Hero', app_id: APP_ID };
  return {
    url: `https://${TEAM.domain}.slack.com/`,
    team: TEAM.name,
    team_id: TEAM.id,
    user: handleOf(caller.user),
    user_id: caller.user,
    bot_id: caller.kind === 'bot' ? BOT.id : undefined,
    is_enterprise_install: false,
  };
}

function openConnection({ workspace }) {
  return { url: `${workspace.origin.replace('http', 'ws')}/link/?ticket=${workspace.hub.ticket()}` };
}

function userInfo({ workspace, args: { user: id } }) {
  if (id !== BOT.user && !workspace.users.includes(id)) throw new Refusal('user_not_found');
  const name = handleOf(id);
  const usual = { id, team_id: TEAM.id, name, is_bot: id === BOT.user, is_restricted: false, tz: 'UTC' };
  return { user: { ...usual, profile: { display_name: name }, ...workspace.options.profiles?.[id] } };
}

export const accountMethods = {
  'auth.test': { tokens: ['bot', 'user', 'app'], run: authTest },
  'apps.connections.open': { tokens: ['app'], tier: 3, run: openConnection },
  'users.info': { scope: 'users:read', tier: 4, needs: ['user'], run: userInfo },
};
