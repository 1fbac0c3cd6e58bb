import pLimit from 'p-limit';
import type { Finding } from '../../domain/finding.js';
import type { PersonalChannel } from './channel.js';
import type { PersonalOptions } from './context.js';

export interface PersonalFrontEnd {
  /** Nothing while hero.toml has no `[personal]`. */
  health(): Finding | undefined;
  findings(): Promise<Finding[]>;
  settingsChanged(): void;
  stop(): Promise<void>;
}

/** Runs the channel for as long as hero.toml has `[personal]`. Until then, none of its code is loaded. */
export function startPersonal(options: PersonalOptions): PersonalFrontEnd {
  let channel: PersonalChannel | undefined;
  let stopped = false;
  const inTurn = pLimit(1);

  async function follow(): Promise<void> {
    const personal = stopped ? undefined : options.settings().personal;
    if (!personal) {
      await channel?.stop();
      channel = undefined;
    } else if (channel) await channel.reconfigure(personal);
    else {
      // Before the import, which takes long enough for a message to come.
      const startedAt = Date.now();
      const { PersonalChannel } = await import('./channel.js');
      channel = new PersonalChannel(options, personal, startedAt);
    }
  }

  function settingsChanged(): Promise<void> {
    return inTurn(follow).catch((err: unknown) => options.log.error({ err }, 'The personal channel failed'));
  }

  void settingsChanged();
  return {
    health: () => channel?.health(),
    findings: async () => (channel ? [channel.health()] : []),
    settingsChanged,
    stop() {
      stopped = true;
      return settingsChanged();
    },
  };
}
