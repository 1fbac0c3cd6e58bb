import { randomUUID } from 'node:crypto';
import { dirname, resolve } from 'node:path';
import { z } from 'zod';
import { sha256 } from '../../domain/digest.js';
import type { EventOf } from '../../domain/events.js';
import type { Answer, Request } from '../../domain/request.js';
import type { Session } from '../../domain/session.js';
import { realTarget } from '../../host/sandbox/path-rules.js';
import { formFor, linkFor, resultFor } from '../kit/elicitation.js';
import { fieldsInWords } from '../kit/plain-words.js';
import { shortPath } from '../kit/runtime.js';
import type { State } from './checkpoint.js';
import type { Incoming } from './connection.js';
import { permissionsInWords } from './permissions.js';
import type { FileChange } from './protocol.js';
import { titleOfChanges, unwrapCommand } from './steps.js';

/** A request from the app-server, as Hero shows it, and how an answer goes back. */
export interface Ask {
  request: Request;
  resultOf(answer: Answer): object;
  /** What is posted ahead of its card. */
  notices?: EventOf<'notice'>[];
  /** The digests of what "Allow for session" grants, as the request's `sessionScope` words it. */
  grants?: string[];
  /** For each thing that it asks for, the grants of which any one covers that. The default is its own `grants`. */
  needs?: string[][];
}

type Place = Pick<Session, 'cwd' | 'profile'>;

export const FILE_CHANGE_APPROVAL = 'item/fileChange/requestApproval';

const optionalText = z
  .string()
  .nullish()
  .transform((text) => text ?? undefined);

const commandSchema = z.object({
  kind: optionalText,
  environmentId: optionalText,
  command: optionalText,
  cwd: optionalText,
  reason: optionalText,
  networkApprovalContext: z.object({ host: z.string() }).nullish(),
  additionalPermissions: z.unknown().optional(),
});

const fileChangeSchema = z.object({ reason: optionalText, grantRoot: optionalText });

const permissionsSchema = z.object({
  reason: optionalText,
  cwd: optionalText,
  permissions: z.record(z.string(), z.unknown()),
});

const mcpCallSchema = z.object({
  serverName: z.string(),
  message: z.string(),
  _meta: z.object({
    codex_approval_kind: z.literal('mcp_tool_call'),
    persist: z.union([z.string(), z.array(z.string())]).nullish(),
    tool_name: optionalText,
    tool_params: z.unknown().optional(),
  }),
});

const elicitationSchema = z.object({
  serverName: z.string(),
  mode: z.enum(['form', 'url']),
  message: z.string(),
  requestedSchema: z.unknown().optional(),
  url: optionalText,
  // Codex asks for approvals of its own in this way too, and keeps what they are about in here.
  _meta: z.object({ codex_approval_kind: z.never().optional() }).nullish(),
});

const questionsSchema = z.object({
  questions: z.array(
    z.object({
      id: z.string(),
      header: optionalText,
      question: z.string(),
      // A secret is typed at the terminal, not into a thread.
      isSecret: z.literal(false).optional(),
      options: z.array(z.object({ label: z.string(), description: optionalText })).nullish(),
    }),
  ),
});

/** Undefined for a request that Hero cannot show in full, which is left to the terminal. */
export function askOf({ method, params }: Incoming, place: Place, changes?: FileChange[]): Ask | undefined {
  const read = <Params>(schema: z.ZodType<Params>, toAsk: (params: Params) => Ask | undefined) => {
    const parsed = schema.safeParse(params);
    return parsed.success ? toAsk(parsed.data) : undefined;
  };

  switch (method) {
    case 'item/commandExecution/requestApproval':
      return read(commandSchema, (command) => commandAsk(command, place));
    case FILE_CHANGE_APPROVAL:
      return changes && read(fileChangeSchema, (edit) => fileChangeAsk(edit, changes, place));
    case 'item/permissions/requestApproval':
      return read(permissionsSchema, permissionsAsk);
    case 'mcpServer/elicitation/request':
      return read(mcpCallSchema, mcpCallAsk) ?? read(elicitationSchema, elicitationAsk);
    case 'item/tool/requestUserInput':
      return read(questionsSchema, questionsAsk);
    default:
      return undefined;
  }
}

const grantOf = (...parts: unknown[]) => sha256(JSON.stringify(parts));

function commandAsk(params: z.output<typeof commandSchema>, { cwd, profile }: Place): Ask | undefined {
  const host = params.networkApprovalContext?.host;
  const detail = params.command ? unwrapCommand(params.command) : host;
  if (!detail) return undefined;

  const elsewhere = params.cwd && params.cwd !== cwd ? ` in ${shortPath(params.cwd, cwd)}` : '';
  const action = (params.kind ?? 'command') === 'command' ? 'Run a command' : 'Send input to a command';
  const subject = host ? ['host', host] : ['command', params.kind, params.command, params.cwd];
  const warnings = [
    // Codex 0.177 runs an approved command again outside the sandbox, unasked, if the sandbox stops it.
    profile !== 'host' && !host ? 'If allowed, this can write outside the sandbox.' : '',
    params.additionalPermissions ? `It also gets:\n${permissionsInWords(params.additionalPermissions)}` : '',
  ];
  return {
    request: {
      type: 'approval',
      title: host ? `Connect to ${host}` : `${action}${elsewhere}`,
      detail,
      format: 'command',
      reason: params.reason,
      warning: warnings.join(' ').trim() || undefined,
      sessionScope: host ? `connections to ${host}` : 'this exact command',
    },
    resultOf: decisionOf,
    grants: [grantOf(...subject, params.environmentId, params.additionalPermissions)],
  };
}

function fileChangeAsk(
  params: z.output<typeof fileChangeSchema>,
  changes: FileChange[],
  { cwd }: Place,
): Ask {
  const files = changes.map(({ path }) => shortPath(path, cwd)).join(', ');
  const real = (path: string) => targetOf(resolve(cwd, path));
  const roots = params.grantRoot ? [real(params.grantRoot)] : [];
  const touched = changes.flatMap(({ path, kind }) => [path, kind.move_path ?? path]).map(real);
  return {
    request: {
      type: 'approval',
      title: titleOfChanges(changes, cwd),
      detail: changes.map((change) => diffOf(change, cwd)).join('\n'),
      format: 'diff',
      reason: params.reason,
      sessionScope: params.grantRoot ? `edits under ${params.grantRoot}` : `edits to ${files}`,
    },
    resultOf: decisionOf,
    grants: params.grantRoot
      ? roots.map((root) => grantOf('folder', root))
      : changes.map(({ path }) => grantOf('file', real(path))),
    needs: [
      ...touched.map((path) => [grantOf('file', path), ...folderGrants(path)]),
      ...roots.map(folderGrants),
    ],
  };
}

/** A grant is for a file, and not for a link that takes its place. A path that cannot be followed matches none. */
function targetOf(path: string): string {
  try {
    return realTarget(path);
  } catch {
    return randomUUID();
  }
}

/** The grants for this path as a folder, and for each folder above it. */
function folderGrants(path: string): string[] {
  return [grantOf('folder', path), ...(path === dirname(path) ? [] : folderGrants(dirname(path)))];
}

/** Codex gives hunks for a changed file, and the bare content for a new or deleted one. */
function diffOf({ path, kind, diff }: FileChange, cwd: string): string {
  const name = shortPath(path, cwd);
  const lines = diff.replace(/\n$/, '').split('\n');
  const marked = (sign: string) => lines.map((line) => sign + line);

  if (kind.type === 'add') return ['--- /dev/null', `+++ ${name}`, ...marked('+')].join('\n');
  if (kind.type === 'delete') return [`--- ${name}`, '+++ /dev/null', ...marked('-')].join('\n');
  return [`--- ${name}`, `+++ ${shortPath(kind.move_path ?? path, cwd)}`, ...lines].join('\n');
}

function decisionOf(answer: Answer): object {
  if (answer.type !== 'allow') return { decision: 'decline' };
  return { decision: answer.scope === 'session' ? 'acceptForSession' : 'accept' };
}

function permissionsAsk({ reason, cwd, permissions }: z.output<typeof permissionsSchema>): Ask {
  // Stored grants are digests of exactly this text.
  const asked = JSON.stringify(permissions, (_key, value) => value ?? undefined, 2);
  return {
    request: {
      type: 'approval',
      title: 'Get more permissions',
      detail: permissionsInWords(permissions),
      format: 'text',
      reason,
      warning:
        "This widens the sandbox for the rest of the turn. Your logins and Hero's own files stay hidden.",
      sessionScope: 'these permissions',
    },
    resultOf: (answer) =>
      answer.type === 'allow'
        ? { permissions, scope: answer.scope === 'session' ? 'session' : 'turn' }
        : { permissions: {}, scope: 'turn' },
    grants: [grantOf('permissions', asked, cwd)],
  };
}

function mcpCallAsk({ serverName, message, _meta: call }: z.output<typeof mcpCallSchema>): Ask {
  const tool = `${serverName}: ${call.tool_name ?? 'a tool'}`;
  const isKept = call.persist?.includes('session');
  return {
    request: {
      type: 'approval',
      title: `Call ${tool}`,
      detail: `${message}\n${fieldsInWords(call.tool_params ?? {})}`,
      format: 'text',
      sessionScope: isKept ? `every call of ${tool}` : undefined,
    },
    resultOf: (answer) =>
      answer.type === 'allow'
        ? { action: 'accept', content: {}, _meta: answer.scope === 'session' ? { persist: 'session' } : null }
        : { action: 'decline' },
    grants: isKept ? [grantOf('mcp', serverName, call.tool_name ?? message)] : [],
  };
}

function elicitationAsk(params: z.output<typeof elicitationSchema>): Ask | undefined {
  const { serverName: server, message, requestedSchema: schema, url } = params;
  const elicitation = { server, message, schema, url };
  const request = formFor(elicitation);
  return (
    request && {
      request,
      notices: linkFor(elicitation),
      resultOf: (answer) => resultFor(elicitation, answer),
    }
  );
}

function questionsAsk({ questions }: z.output<typeof questionsSchema>): Ask {
  return {
    request: {
      type: 'question',
      questions: questions.map(({ question, header, options }) => ({
        text: question,
        header,
        options: options ?? [],
        multiple: false,
      })),
    },
    resultOf(answer) {
      const given = answer.type === 'answers' ? answer.answers : [];
      return {
        answers: Object.fromEntries(questions.map(({ id }, at) => [id, { answers: given[at] ?? [] }])),
      };
    },
  };
}

/** The requests whose "Allow for session" covers all of this one. Empty if any part of it is not covered. */
export function grantedBy(
  { grants = [], needs = grants.map((grant) => [grant]) }: Ask,
  kept: State['grants'],
): string[] {
  const ids = needs.map((choices) => choices.map((grant) => kept[grant]).find(Boolean) ?? '');
  return ids.includes('') ? [] : [...new Set(ids)];
}
