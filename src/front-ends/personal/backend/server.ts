import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import type { CallToolResult } from '@modelcontextprotocol/sdk/types.js';
import { z } from 'zod';
import { mergeLayers, processLayer } from '../../../config/environment.js';
import { type Problem, settingsError } from '../../../config/problems.js';
import type { Environment } from '../../../config/user-folders.js';
import { HeroError } from '../../../domain/errors.js';
import { SlackApi } from '../../slack/api.js';
import { DRAFT, READ_THREAD, SEND, SWEEP, timestamp } from '../contract.js';
import { Account, Search } from './account.js';

const json = (value: object): CallToolResult => ({
  content: [{ type: 'text', text: JSON.stringify(value) }],
});

/** Serves the four tools on stdin and stdout, over Slack's Web API. What a tool throws becomes its error result. */
export async function servePersonalBackend(env: Environment, version: string): Promise<void> {
  const account = new Account(apiFrom(env));
  const search = new Search(account);
  const server = new McpServer({ name: 'hero-personal-backend', version });
  const channel = z.string();

  server.registerTool(
    SWEEP,
    {
      description: 'The messages after a timestamp, replies included',
      inputSchema: {
        after_ts: timestamp,
        since_ts: timestamp.optional().describe('Go back this far instead, for what the search indexed late'),
        channels: z.array(z.string()).optional().describe('Only direct messages and these, by name or id'),
      },
    },
    async ({ after_ts, since_ts = after_ts, channels }) =>
      json({ self_dm: (await account.whoAmI()).selfDm, messages: await search.sweep(since_ts, channels) }),
  );
  server.registerTool(
    READ_THREAD,
    {
      description: "A thread's newest messages, oldest first",
      inputSchema: { channel, thread_ts: timestamp, limit: z.number().int().positive().default(50) },
    },
    async (args) => json({ messages: await account.readThread(args.channel, args.thread_ts, args.limit) }),
  );
  server.registerTool(
    SEND,
    {
      description: 'Post as the user',
      inputSchema: { channel, thread_ts: timestamp.optional(), text: z.string() },
    },
    async (args) => json({ ts: await account.send(args.channel, args.thread_ts, args.text) }),
  );
  server.registerTool(
    DRAFT,
    {
      description: "Leave a note in the user's DM with themself that links to the thread",
      inputSchema: { channel, thread_ts: timestamp, text: z.string() },
    },
    async (args) => {
      await account.draft(args.channel, args.thread_ts, args.text);
      return json({});
    },
  );

  // A send that still waits for its budget must not go out after the daemon has looked for it.
  process.stdin.once('end', () => process.exit());
  await server.connect(new StdioServerTransport());
}

function apiFrom(env: Environment): SlackApi {
  const problems: Problem[] = [];
  const { variables } = mergeLayers([processLayer(env, process.cwd())], problems);
  if (problems.length > 0) throw settingsError(problems);
  const { SLACK_USER_TOKEN: token, SLACK_API_URL: apiUrl, HERO_SLACK_RATE_SCALE: rateScale } = variables;
  if (token) return new SlackApi({ botToken: token, apiUrl, rateScale });
  throw new HeroError(
    'invalid_settings',
    'This backend needs a Slack user token. Set SLACK_USER_TOKEN, as docs/personal.md describes, and restart Hero.',
  );
}
