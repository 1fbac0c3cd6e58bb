import { randomUUID } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { sha256 } from '../../domain/digest.js';
import type { Activity } from './activity.js';
import type { Change } from './checkpoint.js';
import type { Ledger } from './ledger.js';
import { composerOf, dialogOf, offersKeys } from './screen.js';
import { closeDialog } from './tools.js';

/** How long a screen must last to be worth relaying. */
const NEW_DIALOG_MS = 700;
const CHANGED_DIALOG_MS = 200;

/** For these a hook is probably on its way, or has just been answered. */
const HOOKED_WAITS = ['permission prompt', 'input needed'];
const HOOKED_DIALOG_MS = 3000;

/** Turns what only the screen shows into `dialog` requests. */
export class DialogRelay {
  private seen?: { gist: string; firstAt: number; changedAt: number };

  constructor(private readonly ledger: Ledger) {}

  /** A dialog is on the screen, though perhaps not relayed yet. */
  get showing(): boolean {
    return this.seen !== undefined || this.ledger.state.dialog !== undefined;
  }

  forget(): void {
    this.seen = undefined;
  }

  /** Returns true if the screen should be looked at again shortly. */
  async see(screen: string, activity: Activity | undefined): Promise<boolean> {
    const text = activity?.status === 'waiting' || !composerOf(screen) ? dialogOf(screen) : '';
    if (!text) {
      this.forget();
      this.ledger.change((change) => this.close(change));
      return false;
    }

    // A ticking clock or a spinner does not make it another dialog.
    const gist = sha256(text.replace(/\b[\d.]+[hms]\b|[·✢✳✶✻✽*●⏺\s]/g, ''));
    const now = performance.now();
    if (this.seen?.gist !== gist) this.seen = { gist, firstAt: this.seen?.firstAt ?? now, changedAt: now };

    const open = this.ledger.state.dialog;
    if (open?.gist === gist) return false;
    // The status file can lag behind the screen, so a tool under way counts too.
    const isHooked = HOOKED_WAITS.includes(activity?.waitingFor ?? '') || this.ledger.state.tools.length > 0;
    const patience = isHooked ? HOOKED_DIALOG_MS : NEW_DIALOG_MS;
    if (open ? now - this.seen.changedAt < CHANGED_DIALOG_MS : now - this.seen.firstAt < patience)
      return true;

    const id = `dialog-${randomUUID()}`;
    // If this fails, the dialog is still worth relaying.
    await writeFile(this.ledger.paths.lastDialog, id, { mode: 0o600 }).catch(() => {});
    this.ledger.change((change) => {
      this.close(change);
      change.state.dialog = { id, gist, isPassive: activity?.status !== 'waiting' && !offersKeys(text) };
      change.events.push({
        kind: 'request.opened',
        requestId: id,
        request: { type: 'dialog', screen: text },
      });
    });
    return false;
  }

  /** Only keys close or change a real dialog. */
  private close(change: Change): void {
    closeDialog(change, change.state.dialog?.isPassive ? 'withdrawn' : 'terminal');
  }
}
