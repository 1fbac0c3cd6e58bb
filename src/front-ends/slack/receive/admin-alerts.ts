import { setTimeout as delay } from 'node:timers/promises';
import { HERO } from '../../../domain/actor.js';
import type { Finding } from '../../../domain/finding.js';
import { failureOf, mayHaveWorked, slackErrorOf } from '../api.js';
import { openDirect } from '../channels/repo-channels.js';
import type { SlackContext } from '../context.js';
import { callAudited } from '../context.js';
import { renderNotice } from '../render/notice.js';

const QUIET_MS = 24 * 3_600_000;
const RETRY_MS = 10_000;

/** Tells each admin of a finding in their direct messages, at most once a day. It keeps trying, and never rejects. */
export async function alertAdmins(finding: Finding, context: SlackContext): Promise<void> {
  const { tables, settings, log, signal } = context;
  if (finding.level === 'ok') return;
  const message = renderNotice({ text: `⚠️ ${finding.detail} ${finding.fix}` });

  for (const admin of settings().adminUsers) {
    const name = `${admin} ${finding.detail}`;
    while (!signal.aborted) {
      try {
        if (Math.abs(Date.now() - (tables.alerts.get(name) ?? 0)) < QUIET_MS) break;
        const channel = await openDirect(admin, context);
        // Noted first, since a post whose answer is lost may have arrived.
        tables.alerts.set(name, Date.now());
        await callAudited('chat.postMessage', { channel, ...message }, { actor: HERO }, context).catch(
          (error: unknown) => {
            if (!mayHaveWorked(failureOf(error))) tables.alerts.delete(name);
            throw error;
          },
        );
      } catch (error) {
        if (slackErrorOf(error) && !mayHaveWorked(failureOf(error))) {
          log.warn(`Could not write to ${admin}: ${slackErrorOf(error)}`);
          break;
        }
        await delay(RETRY_MS, undefined, { signal }).catch(() => {});
      }
    }
  }
}
