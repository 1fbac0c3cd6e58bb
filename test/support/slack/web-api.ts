import { accountMethods } from './methods/account.js';
import { chatMethods } from './methods/chat.js';
import { conversationMethods } from './methods/conversations.js';
import { fileMethods } from './methods/files.js';
import { searchMethods } from './methods/search.js';
import { viewMethods } from './methods/views.js';
import { RateLimits } from './rate-limits.js';
import { Refusal, Violation } from './refusal.js';
import { BOT } from './workspace.js';

const METHODS = {
  ...accountMethods,
  ...chatMethods,
  ...conversationMethods,
  ...fileMethods,
  ...searchMethods,
  ...viewMethods,
};
const USER_SCOPES = ['channels', 'groups', 'im', 'mpim']
  .flatMap((kind) => [`${kind}:history`, `${kind}:read`])
  .concat('chat:write', 'im:write', 'search:read', 'users:read');

export const TOKENS = { bot: 'xoxb-stand-in-bot', app: 'xapp-1-stand-in-app', user: 'xoxp-stand-in-user' };

const rateLimited = (seconds) => ({
  status: 429,
  headers: { 'retry-after': String(seconds) },
  body: { ok: false, error: 'ratelimited' },
});

/** What every Web API call passes through: faults, the token, scopes, rate limits, and the record. */
export class WebApi {
  revoked = new Set();
  #faults = [];

  constructor(workspace) {
    this.workspace = workspace;
    this.limits = new RateLimits(workspace.options.rateScale);
  }

  fail(method, kind, { times = 1, retryAfter = 1, when = () => true } = {}) {
    if (method !== '*' && !METHODS[method]) throw new Error(`The Slack stand-in has no method ${method}`);
    const fault = { method, kind: String(kind), times, retryAfter, when, hits: 0 };
    fault.released = new Promise((resolve) => {
      fault.release = () => {
        fault.times = 0;
        resolve();
      };
    });
    this.#faults.push(fault);
    return fault;
  }

  callerOf(token) {
    if (!token) throw new Refusal('not_authed');
    const kind = Object.keys(TOKENS).find((each) => TOKENS[each] === token);
    if (!kind) throw new Refusal('invalid_auth');
    if (this.revoked.has(kind)) throw new Refusal('token_revoked');
    return { kind, user: kind === 'user' ? this.workspace.users[0] : BOT.user };
  }

  /** Resolves with the HTTP answer, or with nothing when the connection is to be dropped. */
  async call(method, args, token) {
    const fault = this.#faults.find(
      (each) => each.hits < each.times && [method, '*'].includes(each.method) && each.when(args, method),
    );
    if (fault) fault.hits += 1;
    const call = { method, args, time: Date.now(), fault: fault?.kind };
    this.workspace.calls.push(call);

    const stored = !fault || ['drop-response', 'stall'].includes(fault.kind);
    const answer = stored ? this.#answer(method, args, token) : faultyAnswer(fault);
    call.result = structuredClone(answer.body);
    this.workspace.changed({ kind: 'call', call });
    if (fault?.kind === 'stall') await fault.released;
    return fault?.kind.startsWith('drop-') ? undefined : { ...answer, body: call.result };
  }

  #answer(method, args, token) {
    const { workspace } = this;
    const headers = {};
    try {
      const spec = METHODS[method];
      if (!spec) throw new Violation('unknown_method');
      const caller = this.callerOf(token);
      const scopes = { bot: workspace.scopes, user: USER_SCOPES, app: ['connections:write'] }[caller.kind];
      headers['x-oauth-scopes'] = scopes.join(',');
      if (!(spec.tokens ?? ['bot', 'user']).includes(caller.kind))
        throw new Violation('not_allowed_token_type');
      if (spec.scope) workspace.needScope(caller, spec.scope);

      const wait = this.limits.admit(`${caller.kind} ${method}`, spec.tier, args.channel);
      if (wait > 0) {
        workspace.violate(method, 'ratelimited', `retry after ${wait} s`);
        return rateLimited(wait);
      }
      const missing = spec.needs?.find((name) => !args[name]);
      if (missing) throw new Violation('invalid_arguments', `missing required field: ${missing}`);

      const warnings = {};
      const warn = (warning, detail) => {
        workspace.violate(method, warning, detail);
        Object.assign(warnings, { warning, response_metadata: { warnings: [warning] } });
      };
      const result = spec.run({ workspace, caller, args, warn });
      return { headers, body: { ok: true, ...result, ...warnings } };
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      if (error instanceof Violation) workspace.violate(method, error.code, error.detail);
      return { headers, body: { ok: false, error: error.code, ...error.extra } };
    }
  }
}

function faultyAnswer({ kind, retryAfter }) {
  if (kind === '429') return rateLimited(retryAfter);
  if (/^\d{3}$/.test(kind)) return { status: Number(kind), body: { ok: false, error: 'internal_error' } };
  return { body: { ok: false, error: kind } };
}
