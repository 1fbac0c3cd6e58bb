import { createCipheriv, createDecipheriv, randomBytes } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { sha256 } from '../../domain/digest.js';
import { codeOf } from '../../domain/errors.js';

/** Release 0.1 stored no version. A checkpoint of a later version than this counts as damaged. */
const VERSION = 1;

const ALGORITHM = 'aes-256-gcm';
const KEY_BYTES = 32;
const IV_BYTES = 12;
const TAG_BYTES = 16;

export const DAMAGED = "Hero's saved state for this session could not be read.";

/** The digest of a text. Release 0.1 stored the text itself. */
export const digestSchema = z
  .string()
  .transform((text) => (/^[\da-f]{64}$/.test(text) ? text : sha256(text)));

const fieldsSchema = z.record(z.string(), z.unknown());
const storedSchema = z.looseObject({
  version: z.literal(VERSION).optional(),
  encrypted: z.string().optional(),
});

export interface CheckpointFormat<State> {
  schema: z.ZodType<State>;
  /** The fields that are stored encrypted. An empty one is left out, so the schema must not require them. */
  secret: (keyof State)[];
  /** Converts a checkpoint that has no version. */
  upgrade(fields: Record<string, unknown>, decrypt: (text: string) => unknown): object;
}

/**
 * Converts between a runtime's state and the checkpoint that the engine stores, and redacts.
 *
 * Fields with a user's or an agent's words are encrypted, since redaction misses a secret that is cut in two, and a
 * restart needs the text as it was. The key stays in the session's folder, where the spool has the same text in the
 * clear, so the database and its backups give nothing away.
 */
export class CheckpointCodec<State extends object> {
  private readonly keyFile: string;
  private key?: Buffer;

  constructor(
    private readonly format: CheckpointFormat<State>,
    sessionDir: string,
  ) {
    this.keyFile = join(sessionDir, 'checkpoint.key');
  }

  /** The first call that has something to encrypt makes the key, and so throws on a full disk. */
  encode(state: State): object {
    const plain: Partial<State> = { ...state };
    const secrets: Partial<State> = {};
    for (const name of this.format.secret) {
      const value = state[name];
      if (Array.isArray(value) ? value.length > 0 : value) secrets[name] = value;
      delete plain[name];
    }
    const encrypted = Object.keys(secrets).length > 0 && { encrypted: this.encrypt(secrets) };
    return { version: VERSION, ...plain, ...encrypted };
  }

  /** Undefined if the checkpoint is missing or damaged. */
  decode(checkpoint: unknown): State | undefined {
    const stored = storedSchema.safeParse(checkpoint).data;
    if (!stored) return undefined;
    const plain = stored.version ? stored : this.format.upgrade(stored, (text) => this.decrypt(text));
    const secrets = stored.encrypted === undefined ? {} : this.decrypt(stored.encrypted);
    return secrets ? this.format.schema.safeParse({ ...plain, ...secrets }).data : undefined;
  }

  /** Gives hexadecimal, in which redaction finds nothing. */
  private encrypt(value: unknown): string {
    const iv = randomBytes(IV_BYTES);
    const cipher = createCipheriv(ALGORITHM, this.readKey() ?? this.createKey(), iv);
    const body = [cipher.update(JSON.stringify(value)), cipher.final()];
    return Buffer.concat([iv, cipher.getAuthTag(), ...body]).toString('hex');
  }

  /** Null if the key is gone or the text is damaged. */
  private decrypt(text: string): unknown {
    const key = this.readKey();
    if (!key) return null;
    try {
      const bytes = Buffer.from(text, 'hex');
      const iv = bytes.subarray(0, IV_BYTES);
      const decipher = createDecipheriv(ALGORITHM, key, iv, { authTagLength: TAG_BYTES });
      decipher.setAuthTag(bytes.subarray(IV_BYTES, IV_BYTES + TAG_BYTES));
      const body = [decipher.update(bytes.subarray(IV_BYTES + TAG_BYTES)), decipher.final()];
      return JSON.parse(Buffer.concat(body).toString());
    } catch {
      return null;
    }
  }

  /** Synchronous, like the transaction that stores a checkpoint. It reads 32 bytes, once. */
  private readKey(): Buffer | undefined {
    try {
      const key = this.key ?? readFileSync(this.keyFile);
      if (key.length === KEY_BYTES) this.key = key;
    } catch (error) {
      if (codeOf(error) !== 'ENOENT') throw error;
    }
    return this.key;
  }

  private createKey(): Buffer {
    const key = randomBytes(KEY_BYTES);
    writeFileSync(this.keyFile, key, { mode: 0o600 });
    this.key = key;
    return key;
  }
}

/** For `upgrade`: gives fields their new names, at any depth. */
export function renameFields(fields: object, newNames: Record<string, string>): object {
  return JSON.parse(JSON.stringify(fields), (_name, value: unknown) => {
    const record = fieldsSchema.safeParse(value).data;
    const entries = Object.entries(record ?? {}).map(([name, each]) => [newNames[name] ?? name, each]);
    return record ? Object.fromEntries(entries) : value;
  });
}

/** Searches the text of a damaged checkpoint, which may be JSON that is cut short. Gives the pattern's groups. */
export function salvage(checkpoint: unknown, pattern: RegExp): string[] {
  const text = typeof checkpoint === 'string' ? checkpoint : JSON.stringify(checkpoint ?? '');
  return pattern.exec(text)?.slice(1) ?? [];
}

/** Adds to a list that keeps only its newest items, unless the item is there. */
export function remember<Item>(list: Item[], item: Item, limit: number): void {
  if (!list.includes(item)) list.push(item);
  if (list.length > limit) list.shift();
}
