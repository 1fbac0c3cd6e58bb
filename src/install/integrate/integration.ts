import { lstat, mkdir, readFile } from 'node:fs/promises';
import { basename, dirname } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { lock } from 'proper-lockfile';
import writeFileAtomic from 'write-file-atomic';
import { z } from 'zod';
import type { Environment } from '../../config/user-folders.js';
import { codeOf, HeroError, messageOf } from '../../domain/errors.js';
import type { Harness, Launch } from './harnesses.js';

/** Claude Code's file holds some history, and reaches a few megabytes. */
const MAX_BYTES = 64 * 1024 * 1024;

/** `outdated`: Hero's, but for another path or socket. `foreign`: another program's, under Hero's name. */
type EntryState = 'absent' | 'installed' | 'outdated' | 'disabled' | 'foreign';

export interface Outcome {
  file: string;
  state: EntryState;
  changed: boolean;
  /** Folders in which the user has switched the server off. */
  disabledIn: string[];
}

interface SettingsFile {
  file: string;
  /** Missing when there is no such file. */
  text?: string;
  content: unknown;
  path: string[];
  entry: unknown;
}

const table = z.record(z.string(), z.unknown());
const words = z.array(z.string());
const startedBy = z.object({ command: z.union([z.string(), words]), args: words.default([]) });
const switchedOff = z.union([
  z.object({ enabled: z.literal(false) }),
  z.object({ disabled: z.literal(true) }),
]);

/** Hero's entry in one harness's settings. */
export class Integration {
  constructor(
    private readonly harness: Harness,
    private readonly name: string,
    private readonly launch: Launch,
    private readonly env: Environment,
  ) {}

  async status(): Promise<Outcome> {
    return this.outcome(await this.choose(), false);
  }

  install(): Promise<Outcome> {
    const { format, fields } = this.harness;
    return this.edit((text, reading) => {
      const state = this.stateOf(reading);
      if (state === 'absent') return format.add(text, reading.path, fields(this.launch));
      return state === 'outdated' ? format.update(text, reading.path, fields(this.launch)) : undefined;
    });
  }

  remove(): Promise<Outcome> {
    return this.edit((text, { path, entry }) =>
      runsHero(entry) ? this.harness.format.remove(text, path) : undefined,
    );
  }

  /** `change` gives the new text, or nothing to leave the file as it is. */
  private async edit(change: (text: string, reading: SettingsFile) => string | undefined): Promise<Outcome> {
    const edited = (reading: SettingsFile): SettingsFile | undefined => {
      try {
        const text = change(reading.text?.trim() ? reading.text : this.harness.format.empty, reading);
        if (text === undefined) return undefined;
        const after = this.parse(reading.file, text);
        if (isDeepStrictEqual(allBut(after.content, after.path), allBut(reading.content, reading.path)))
          return after;
        throw new Error('The edit would change other settings.');
      } catch (error) {
        throw leftAlone(
          reading.file,
          'Hero cannot edit its list of servers safely. Edit it by hand; docs/integrate.md shows the entry.',
          error,
        );
      }
    };

    const first = await this.choose();
    if (!edited(first)) return this.outcome(first, false);
    return whileLocked(first.file, async () => {
      const before = this.parse(first.file, await readSettingsFile(first.file));
      const after = edited(before);
      // An existing file keeps its mode and owner.
      const options = before.text === undefined ? { mode: 0o600 } : {};
      if (after) await writeFileAtomic(after.file, after.text ?? '', options);
      return this.outcome(after ?? before, after !== undefined);
    });
  }

  private async choose(): Promise<SettingsFile> {
    const readings = await Promise.all(
      this.harness.files(this.env).map(async (file) => this.parse(file, await readSettingsFile(file))),
    );
    const used =
      readings.find(({ entry }) => entry !== undefined) ?? readings.find(({ text }) => text !== undefined);
    return used ?? readings.reduce((_earlier, last) => last);
  }

  private parse(file: string, text: string | undefined): SettingsFile {
    let content: unknown;
    try {
      content = text?.trim() ? this.harness.format.parse(text) : {};
    } catch (error) {
      // A parser's message may go on to quote the file, which can hold keys.
      throw leftAlone(
        file,
        `it is malformed (${messageOf(error).split(/\n|, (\.\.\.)?"/)[0]}). Fix it and try again.`,
        error,
      );
    }
    const path = [...this.harness.servers(content), this.name];
    const entry = path.reduce<unknown>((parent, key) => {
      const parsed = table.optional().safeParse(parent);
      if (!parsed.success)
        throw leftAlone(
          file,
          `it has something else where \`${path.slice(0, -1).join('.')}\` belongs. Fix it and try again.`,
        );
      return parsed.data?.[key];
    }, content);
    return { file, text, content, path, entry };
  }

  private stateOf({ entry }: SettingsFile): EntryState {
    if (entry === undefined) return 'absent';
    if (switchedOff.safeParse(entry).success) return 'disabled';
    if (!runsHero(entry)) return 'foreign';
    return isDeepStrictEqual(argvOf(entry), [this.launch.command, ...this.launch.args])
      ? 'installed'
      : 'outdated';
  }

  private outcome(reading: SettingsFile, changed: boolean): Outcome {
    const disabledIn = this.harness.disabledIn?.(reading.content, this.name) ?? [];
    return { file: reading.file, state: this.stateOf(reading), changed, disabledIn };
  }
}

function argvOf(entry: unknown): string[] {
  const { data } = startedBy.safeParse(entry);
  return data ? [data.command, data.args].flat() : [];
}

/** Whether it runs `hero mcp --socket <path>`, wherever Hero was installed at the time. */
function runsHero(entry: unknown): boolean {
  const [program = '', verb, flag] = argvOf(entry).slice(-4);
  return /^hero(\.js)?$/.test(basename(program)) && verb === 'mcp' && flag === '--socket';
}

/** The content without what is at `path`, and without the tables that this leaves empty. */
function allBut(content: unknown, [key, ...deeper]: string[]): unknown {
  if (key === undefined) return undefined;
  const { [key]: inner, ...others } = table.parse(content ?? {});
  const kept = allBut(inner, deeper);
  if (kept !== undefined) return { ...others, [key]: kept };
  return Object.keys(others).length > 0 ? others : undefined;
}

function leftAlone(file: string, why: string, cause?: unknown): HeroError {
  return new HeroError('invalid_settings', `${file} was left alone: ${why}`, { cause });
}

/** Another program's settings file, BOM included; nothing if there is none. */
async function readSettingsFile(file: string): Promise<string | undefined> {
  try {
    const stats = await lstat(file);
    if (!stats.isFile())
      throw new Error(stats.isSymbolicLink() ? 'it is a link' : 'it is not a regular file');
    if (stats.size > MAX_BYTES) throw new Error('it is larger than 64 MB');
    return new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(await readFile(file));
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return undefined;
    throw leftAlone(file, `${messageOf(error)}. Edit it by hand; docs/integrate.md shows the entry.`, error);
  }
}

/** Runs `work` while holding `<file>.lock`, which is also how Claude Code guards its own writes. */
async function whileLocked<Result>(file: string, work: () => Promise<Result>): Promise<Result> {
  try {
    await mkdir(dirname(file), { recursive: true, mode: 0o700 });
    const retries = { retries: 200, minTimeout: 20, maxTimeout: 100 };
    const release = await lock(file, { realpath: false, retries });
    return await work().finally(release);
  } catch (error) {
    throw error instanceof HeroError ? error : leftAlone(file, `${messageOf(error)}.`, error);
  }
}
