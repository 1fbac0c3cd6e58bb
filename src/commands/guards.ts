import { HeroError } from '../domain/errors.js';
import { RateLimit } from '../policy/rate-limit.js';
import type { Services } from './command.js';
import type { Caller } from './gateway.js';

/** The checks on what an authorised caller sends, whichever verb carries it. */
export class Guards {
  private readonly inputs = new RateLimit();

  constructor(private readonly services: Pick<Services, 'store' | 'settings'>) {}

  refuseCredentials(given: unknown, caller: Caller): void {
    if (!caller.heldCredential && !this.holdsCredential(given)) return;
    throw new HeroError(
      'invalid_input',
      'That looks like it holds a credential, so Hero neither delivered nor stored it. Rotate the credential and delete the message. To give a session a secret, name its variable in `HERO_PASS_ENV`.',
    );
  }

  countInput({ actor }: Caller): void {
    const limit = this.services.settings().maxInputsPerMinute;
    if (this.inputs.admits(actor.id, limit)) return;
    throw new HeroError(
      'limit_reached',
      `You have sent ${limit} inputs in a minute, so this one was not taken. Wait a little, or raise \`HERO_MAX_INPUTS_PER_MINUTE\`.`,
    );
  }

  private holdsCredential(value: unknown): boolean {
    if (typeof value === 'string') return this.services.store.redact(value) !== value;
    return (
      typeof value === 'object' &&
      value !== null &&
      Object.values(value).some((item) => this.holdsCredential(item))
    );
  }
}
