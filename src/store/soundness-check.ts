// A program: soundness-check.js DATABASE. It marks a corrupt database as suspect, even if the daemon has died since.
import { writeFileSync } from 'node:fs';
import { constants, setPriority } from 'node:os';
import { codeOf } from '../domain/errors.js';
import { connect } from './database.js';
import { suspectFile } from './soundness.js';

function isSound(path: string): boolean {
  try {
    return connect(path, { readonly: true }).pragma('quick_check(1)', { simple: true }) === 'ok';
  } catch (error) {
    if (codeOf(error)?.startsWith('SQLITE_CORRUPT')) return false;
    throw error;
  }
}

const [path = ''] = process.argv.slice(2);
setPriority(constants.priority.PRIORITY_LOW);
if (!isSound(path)) writeFileSync(suspectFile(path), '', { mode: 0o600 });
