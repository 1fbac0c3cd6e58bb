import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFile, writeFile } from 'node:fs/promises';
import { delimiter, isAbsolute, join, resolve } from 'node:path';
import stripAnsi from 'strip-ansi';
import { realPathSoFar } from '../../config/paths.js';
import type { Settings } from '../../config/settings.js';
import { type Environment, expandPath } from '../../config/user-folders.js';
import { succeeds } from '../../domain/async.js';
import { HeroError } from '../../domain/errors.js';
import { isWithin } from '../../domain/folders.js';
import { shorten, tailOf, withoutControls } from '../../domain/text.js';
import { askGitDir } from './git.js';
import { moveRef } from './refs.js';
import {
  type GitSettings,
  type KnownRemote,
  loginDigest,
  pushUrlOf,
  type Setting,
  usableLogin,
  withoutPassword,
} from './settings.js';
import type { ShadowRepo } from './shadow-repo.js';

const LOOK_TIMEOUT_MS = 25_000;
const TRANSFER_TIMEOUT_MS = 600_000;
const KEPT_CHARS = 1_000_000;
const QUOTED_CHARS = 1500;
/** A fetch tells the server of this many refs, so that it sends only what is new. */
const KNOWN_REFS = 100;

/** Of git's own variables, those that are about logging in. */
const LOGIN_VARIABLES = /^GIT_(SSH|SSL|PROXY|HTTP)/;
const NO_PROMPTS = { GIT_TERMINAL_PROMPT: '0', SSH_ASKPASS_REQUIRE: 'never', GCM_INTERACTIVE: 'never' };

const ADVICE: [RegExp, string][] = [
  [
    /host key verification failed/i,
    "ssh does not trust that host yet. Connect to it once, at a terminal of Hero's machine.",
  ],
  [
    /could not read (username|password)|authentication failed|permission denied \(|bad credentials/i,
    "Hero uses its operator's git login, and answers no prompt. Give that account a credential helper, or an ssh key that needs no typing.",
  ],
  [/stale info|fetch first|non-fast-forward/i, 'The branch has moved there. Try again for a new card.'],
  [
    /remote rejected|hook declined|protected branch/i,
    'Do what the server asks, or push another branch and open a pull request with `!pr`.',
  ],
  [
    /\b40[34]\b|permission .*denied|not found|does not appear to be a git repo/i,
    "Check the remote's address, and that the operator's account may write there.",
  ],
];

export interface RemoteBranches {
  /** Missing while the remote is empty. */
  defaultBranch?: string;
  /** By branch, for the default one and those that were asked for. */
  tips: Map<string, string>;
}

/**
 * A remote, reached with the operator's login from a shadow that writes its objects into the repo. The shadow has
 * none of the repo's hooks, and only the settings that `open` gives it.
 */
export class Remote {
  private constructor(
    private readonly shadow: ShadowRepo,
    private readonly env: Environment,
    readonly name: string,
    /** After git's rewriting, and without a password. */
    readonly url: string,
    /** Whether the repo's settings for it have changed since it was noted. The changes are ignored. */
    readonly isOutdated: boolean,
  ) {}

  static async open(
    shadow: ShadowRepo,
    known: KnownRemote,
    settings: GitSettings,
    { environment, paths, repos }: Pick<Settings, 'environment' | 'paths' | 'repos'>,
  ): Promise<Remote> {
    const { top, commonDir } = shadow.repository;
    const current = pushUrlOf(settings, known.name) ?? '';
    const hasUrl = withoutPassword(current) === known.url;
    const hasLogin = loginDigest(settings) === known.login;
    const address = hasUrl ? current : known.url;
    const chosen: Setting[] = [
      ...usableLogin(settings, hasLogin).map(onlyReading),
      ['remote.origin.url', address.startsWith('.') ? resolve(top, address) : address],
      ['core.hooksPath', '/dev/null'],
      ['lfs.locksverify', 'false'],
    ];
    await appendFile(join(shadow.dir, 'config'), chosen.map(configLines).join(''));

    const url = withoutPassword(await shadow.ask(['remote', 'get-url', '--push', 'origin']));
    const isLocal = /^file:/i.test(url) || !/^[^/]+:/.test(url);
    const path = /^file:/i.test(url)
      ? decodeURIComponent(new URL(url).pathname)
      : expandPath(url, shadow.dir, environment);
    const writable = [
      top,
      commonDir,
      realPathSoFar(paths.work),
      ...repos.flatMap((repo) => [repo.path, ...repo.writable.map(realPathSoFar)]),
    ];
    if (isLocal && writable.some((folder) => isWithin(realPathSoFar(path), folder))) {
      const text = `The remote \`${known.name}\` lies in a workspace, where a session could give it hooks. Move it elsewhere.`;
      throw new HeroError('not_allowed', text);
    }
    return new Remote(shadow, loginEnvironment(environment, top), known.name, url, !hasUrl || !hasLogin);
  }

  async branches(wanted: string[]): Promise<RemoteBranches> {
    const refs = ['HEAD', ...wanted.map((branch) => `refs/heads/${branch}`)];
    const { output } = await this.git(['ls-remote', '--symref', 'origin', ...refs], LOOK_TIMEOUT_MS);
    const defaultBranch = /^ref: refs\/heads\/(\S+)\tHEAD$/m.exec(output)?.[1];
    const tips = new Map<string, string>();
    for (const [, tip = '', branch = defaultBranch] of output.matchAll(
      /^([0-9a-f]+)\t(?:HEAD|refs\/heads\/(\S+))$/gm,
    ))
      if (branch) tips.set(branch, tip);
    return { defaultBranch, tips };
  }

  /** Brings a branch's commits into the repo, and moves its tracking ref, as `git fetch` would. Gives its tip. */
  async fetchBranch(branch: string, knownTip?: string): Promise<string> {
    const isHere = knownTip && (await this.hasCommit(knownTip));
    const tip = isHere ? knownTip : await this.fetch(`refs/heads/${branch}`);
    await this.track(branch, tip);
    return tip;
  }

  /** Brings any ref's commits into the repo, and gives its tip. No ref of the repo moves. */
  async fetch(ref: string): Promise<string> {
    const format = '--format=%(objectname) refs/known/%(refname)';
    const query = ['for-each-ref', format, `--count=${KNOWN_REFS}`, '--sort=-committerdate'];
    const known = await askGitDir(this.shadow.repository.commonDir, [...query, 'refs/heads', 'refs/remotes']);
    await writeFile(join(this.shadow.dir, 'packed-refs'), known && `${known}\n`);
    const flags = ['--quiet', '--no-tags', '--no-auto-gc', '--no-recurse-submodules'];
    await this.git(['fetch', ...flags, 'origin', `+${ref}:refs/fetched`]);
    return this.shadow.ask(['rev-parse', '--verify', 'refs/fetched^{commit}']);
  }

  /** Moves the branch from `expected`, or makes it, and fails if it is elsewhere. Gives what the server printed. */
  async push(commit: string, branch: string, expected = ''): Promise<string> {
    const ref = `refs/heads/${branch}`;
    const lease = `--force-with-lease=${ref}:${expected}`;
    const { errors } = await this.git(['push', '--no-verify', lease, 'origin', `${commit}:${ref}`]);
    await this.track(branch, commit);
    return [...errors.matchAll(/^remote: ?(.*)$/gm)]
      .map(([, line = '']) => line.trimEnd())
      .join('\n')
      .trim();
  }

  /** Uploads these from the shadow's own LFS folder. */
  async pushLfsObjects(ids: string[]): Promise<void> {
    await this.git(['lfs', 'push', '--object-id', 'origin', ...ids]);
  }

  private hasCommit(commit: string): Promise<boolean> {
    return succeeds(this.shadow.git(['cat-file', '-e', `${commit}^{commit}`]));
  }

  private track(branch: string, tip: string): Promise<void> {
    return moveRef(this.shadow.repository.commonDir, `refs/remotes/${this.name}/${branch}`, tip);
  }

  private async git(
    args: string[],
    timeoutMs = TRANSFER_TIMEOUT_MS,
  ): Promise<{ output: string; errors: string }> {
    const { dir, env } = this.shadow;
    // Git LFS would take its server's address from a `.lfsconfig` in the index.
    const noIndex = { GIT_INDEX_FILE: join(dir, 'no-index') };
    // In a session of its own it has no terminal, on which ssh would ask for a passphrase.
    const child = spawn('git', args, {
      cwd: dir,
      env: { ...this.env, ...env, ...noIndex, GIT_DIR: dir },
      stdio: ['ignore', 'pipe', 'pipe'],
      detached: true,
    });
    const printed = { output: '', errors: '' };
    for (const [stream, name] of [
      [child.stdout, 'output'],
      [child.stderr, 'errors'],
    ] as const) {
      stream.setEncoding('utf8').on('data', (text: string) => {
        printed[name] = tailOf(printed[name] + text, KEPT_CHARS);
      });
    }
    // An ssh master connection or a credential cache may live on, and keep the pipes open.
    child.on('exit', () =>
      setTimeout(() => [child.stdout, child.stderr].map((stream) => stream.destroy()), 1000).unref(),
    );
    const timer = setTimeout(() => child.pid && process.kill(-child.pid, 'SIGKILL'), timeoutMs);
    child.on('exit', () => clearTimeout(timer));
    const [code, signal] = await once(child, 'close').finally(() => clearTimeout(timer));

    const errors = withoutControls(stripAnsi(printed.errors));
    if (code === 0) return { output: printed.output, errors };
    throw signal
      ? new HeroError(
          'unavailable',
          `\`${this.url}\` did not answer in time. Check the network, and try again.`,
        )
      : refusal(this.url, errors);
  }
}

function refusal(url: string, errors: string): HeroError {
  if (/'lfs' is not a git command/.test(errors))
    return new HeroError('missing_program', "This has Git LFS files. Install `git-lfs` on Hero's machine.");
  const lines = errors.split('\n').map((line) => line.trim());
  const said = lines.filter((line) => line && !/^(To |hint:|remote:$|error: failed to push)/.test(line));
  const advice = ADVICE.find(([pattern]) => pattern.test(errors))?.[1] ?? 'Check the network, and try again.';
  const quoted = shorten(said.join('\n').replace(/(https?:\/\/)[^/\s]*@/gi, '$1'), QUOTED_CHARS);
  return new HeroError(
    'unavailable',
    `\`${url}\` refused, or could not be reached. ${advice}\nGit said:\n${quoted}`,
  );
}

/** A credential helper may need any of the operator's variables. No program is looked for in the workspace. */
function loginEnvironment(environment: Environment, workspace: string): Environment {
  const passed = Object.entries(environment).filter(
    ([name]) => !/^(GIT_|SLACK_|SSH_ASKPASS)/.test(name) || LOGIN_VARIABLES.test(name),
  );
  const folders = (environment.PATH ?? '').split(delimiter);
  return {
    ...Object.fromEntries(passed),
    ...NO_PROMPTS,
    PATH: folders
      .filter((folder) => isAbsolute(folder) && !isWithin(realPathSoFar(folder), workspace))
      .join(delimiter),
    LC_ALL: 'C',
    GIT_CONFIG_NOSYSTEM: '1',
    GIT_CONFIG_GLOBAL: '/dev/null',
    GIT_ALLOW_PROTOCOL: 'https:http:ssh:git:file',
  };
}

/** After a login, git's `store` helper replaces its file. A running shell's sandbox would not hide the new one. */
function onlyReading([key, value]: Setting): Setting {
  if (!/^credential\..*helper$/.test(key) || !/^store(\s|$)/.test(value)) return [key, value];
  return [key, `!f() { [ "$1" != get ] || git credential-${value} get; }; f`];
}

function configLines([key, value]: Setting): string {
  const quoted = (text: string) => `"${text.replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n')}"`;
  const [, section, subsection, name] = /^([^.]+)\.(?:(.*)\.)?([^.]+)$/.exec(key) ?? [];
  return `[${section}${subsection === undefined ? '' : ` ${quoted(subsection)}`}]\n${name} = ${quoted(value)}\n`;
}
