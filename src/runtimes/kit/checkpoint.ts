import { createCipheriv, createDecipheriv, randomBytes } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { codeOf } from '../../domain/errors.js';

const ALGORITHM = 'aes-256-gcm';
const KEY_BYTES = 32;
const IV_BYTES = 12;
const TAG_BYTES = 16;

/**
 * Encrypts the text that a checkpoint has to hold. Redaction cannot do that job: it misses a secret that is cut in
 * two, and a restart needs the text as it was. The key stays in the session's folder, where the spool has the same
 * text in the clear, so the database and its backups give nothing away.
 */
export class CheckpointCipher {
  private readonly keyFile: string;
  private key?: Buffer;

  constructor(sessionDir: string) {
    this.keyFile = join(sessionDir, 'checkpoint.key');
  }

  /** Gives hexadecimal, in which redaction finds nothing. The first call makes the key, and throws on a full disk. */
  encrypt(value: unknown): string {
    const iv = randomBytes(IV_BYTES);
    const cipher = createCipheriv(ALGORITHM, this.readKey() ?? this.createKey(), iv);
    const body = [cipher.update(JSON.stringify(value)), cipher.final()];
    return Buffer.concat([iv, cipher.getAuthTag(), ...body]).toString('hex');
  }

  /** Nothing if the key is gone or the text is damaged. */
  decrypt(text: string): unknown {
    const key = this.readKey();
    if (!key) return undefined;
    try {
      const bytes = Buffer.from(text, 'hex');
      const decipher = createDecipheriv(ALGORITHM, key, bytes.subarray(0, IV_BYTES), {
        authTagLength: TAG_BYTES,
      });
      decipher.setAuthTag(bytes.subarray(IV_BYTES, IV_BYTES + TAG_BYTES));
      const body = [decipher.update(bytes.subarray(IV_BYTES + TAG_BYTES)), decipher.final()];
      return JSON.parse(Buffer.concat(body).toString());
    } catch {
      return undefined;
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
