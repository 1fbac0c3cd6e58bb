import { appendFile, readFile } from 'node:fs/promises';
import { join } from 'node:path';

const REMOVED = '-';

/**
 * The ids of the messages that Hero has sent to Codex, and of the requests that it has settled. They are kept in the
 * session's folder, so they tell what a database that was restored from a backup has forgotten. A line that cannot be
 * written costs only that, so nothing fails by it.
 */
export class SentLog {
  private readonly ids = new Set<string>();

  private constructor(private readonly file: string) {}

  static async open(dir: string): Promise<SentLog> {
    const log = new SentLog(join(dir, 'codex-sent'));
    const text = await readFile(log.file, 'utf8').catch(() => '');
    for (const line of text.split('\n')) log.apply(line);
    return log;
  }

  has(id: string): boolean {
    return this.ids.has(id);
  }

  add(id: string): Promise<void> {
    return this.append(id);
  }

  remove(id: string): Promise<void> {
    return this.append(REMOVED + id);
  }

  private async append(line: string): Promise<void> {
    this.apply(line);
    // The line break comes first, in case a full disk has cut the last line short.
    await appendFile(this.file, `\n${line}`, { mode: 0o600 }).catch(() => {});
  }

  private apply(line: string): void {
    if (line.startsWith(REMOVED)) this.ids.delete(line.slice(REMOVED.length));
    else this.ids.add(line);
  }
}
