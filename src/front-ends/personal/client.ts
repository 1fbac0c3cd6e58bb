import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { ErrorCode, McpError, type Tool } from '@modelcontextprotocol/sdk/types.js';
import { z } from 'zod';
import { HERO_COMMAND } from '../../config/installation.js';
import { splitCommand } from '../../config/personal.js';
import type { Settings } from '../../config/settings.js';
import { homeOf } from '../../config/user-folders.js';
import { codeOf, messageOf } from '../../domain/errors.js';
import { TOOLS, type ToolName } from './contract.js';

const CALL_MS = 60_000;
const MAX_LINE_BYTES = 4 * 2 ** 20;
const FIRST_WAIT_MS = 1000;
const LONGEST_WAIT_MS = 60_000;
/** A backend that has run this long starts its back-off afresh. */
const STEADY_MS = 60_000;
const STDERR_CHARS = 2000;

/** The backend is gone, and will be started again. A call that was under way may have taken effect. */
export class BackendDown extends Error {}

/** The backend is well, and says that this call failed. */
export class ToolFailed extends Error {}

const toolResult = z.object({
  isError: z.boolean().nullish(),
  content: z.array(z.object({ text: z.string().optional() })),
});

interface Launch {
  command: string;
  args: string[];
  env: Record<string, string>;
}

type LaunchSettings = Pick<
  Settings,
  'environment' | 'slack' | 'slackUserToken' | 'slackApiUrl' | 'slackRateScale'
>;

interface Connection {
  client: Client;
  tools: Tool[];
  startedAt: number;
  stderr: string;
  /** Set once it has written something that is no MCP message. */
  garbled?: boolean;
}

/** One backend process at a time, and one call at a time. */
export class BackendClient {
  private connection?: Connection;
  private failures = 0;
  private restartAt = 0;

  constructor(
    private readonly launch: Launch,
    private readonly callMs = CALL_MS,
  ) {}

  /** False while it backs off. */
  get available(): boolean {
    return Date.now() >= this.restartAt;
  }

  /** Whether the tool declares an argument beyond the contract's. */
  async takes(tool: ToolName, argument: string): Promise<boolean> {
    const { tools } = await this.connected();
    return argument in (tools.find(({ name }) => name === tool)?.inputSchema.properties ?? {});
  }

  async call<Result>(
    name: ToolName,
    args: Record<string, unknown>,
    schema: z.ZodType<Result>,
  ): Promise<Result> {
    const connection = await this.connected();
    try {
      const answer = await connection.client.callTool({ name, arguments: args }, undefined, {
        timeout: this.callMs,
      });
      const { isError, content } = toolResult.parse(answer);
      const text = content.find((block) => block.text !== undefined)?.text;
      if (isError) throw new ToolFailed(`${name} failed: ${text ?? 'it gave no reason'}`);
      return schema.parse(JSON.parse(text || '{}'));
    } catch (error) {
      if (error instanceof ToolFailed) throw error;
      if (error instanceof McpError && !isLost(error))
        throw new ToolFailed(`${name} failed: ${error.message}`);
      throw await this.drop(connection, error);
    }
  }

  /** For good. A call that is under way fails. */
  async close(): Promise<void> {
    this.restartAt = Number.POSITIVE_INFINITY;
    await this.connection?.client.close();
  }

  private async connected(): Promise<Connection> {
    if (!this.available) throw new BackendDown('The backend is not running.');
    if (this.connection) return this.connection;

    const client = new Client({ name: 'hero', version: '1' });
    const connection: Connection = { client, tools: [], startedAt: Date.now(), stderr: '' };
    const transport = new StdioClientTransport({
      ...this.launch,
      stderr: 'pipe',
      maxBufferSize: MAX_LINE_BYTES,
    });
    transport.stderr?.on('data', (chunk) => {
      connection.stderr = `${connection.stderr}${chunk}`.slice(-STDERR_CHARS);
    });
    client.onerror = (error) => {
      if (codeOf(error)) return;
      connection.garbled = true;
      void client.close();
    };
    this.connection = connection;

    try {
      await client.connect(transport, { timeout: this.callMs });
      let cursor: string | undefined;
      do {
        const page = await client.listTools({ cursor }, { timeout: this.callMs });
        connection.tools.push(...page.tools);
        cursor = page.tools.length > 0 && page.nextCursor !== cursor ? page.nextCursor : undefined;
      } while (cursor);
      const missing = TOOLS.filter((tool) => !connection.tools.some(({ name }) => name === tool));
      if (missing.length > 0) throw new BackendDown(`The backend lacks ${missing.join(', ')}.`);
      return connection;
    } catch (error) {
      throw await this.drop(connection, error);
    }
  }

  private async drop(connection: Connection, cause: unknown): Promise<BackendDown> {
    if (Date.now() - connection.startedAt > STEADY_MS + this.callMs) this.failures = 0;
    await connection.client.close();
    const wait = Math.min(FIRST_WAIT_MS * 2 ** this.failures++, LONGEST_WAIT_MS);
    this.restartAt = Math.max(this.restartAt, Date.now() + wait);
    this.connection = undefined;
    return cause instanceof BackendDown ? cause : new BackendDown(this.explain(connection, cause), { cause });
  }

  private explain({ garbled, stderr }: Connection, cause: unknown): string {
    if (garbled) return 'The backend wrote something that is no MCP message, or a line of more than 4 MiB.';
    if (cause instanceof SyntaxError || cause instanceof z.ZodError) {
      return "The backend gave a result that is not the contract's JSON.";
    }
    if (cause instanceof McpError && cause.code === ErrorCode.RequestTimeout) {
      return `The backend did not answer within ${this.callMs / 1000} s.`;
    }
    if (codeOf(cause)) return `Cannot run \`${this.launch.command}\` (${codeOf(cause)}).`;
    if (cause instanceof McpError && !isLost(cause))
      return `The backend refused to start: ${messageOf(cause)}`;
    const lastLine = stderr.trim().split('\n').at(-1);
    return lastLine ? `The backend exited: ${lastLine}` : 'The backend exited.';
  }
}

function isLost({ code }: McpError): boolean {
  return code === ErrorCode.ConnectionClosed || code === ErrorCode.RequestTimeout;
}

/** How to start the backend. `hero` means this installation, which need not be on the PATH. */
export function launchOf(commandLine: string, settings: LaunchSettings, withheld: RegExp[] = []): Launch {
  const { environment, slack, slackUserToken, slackApiUrl, slackRateScale } = settings;
  const home = homeOf(environment);
  const [program = '', ...args] = splitCommand(commandLine).map((word) =>
    word.replace(/^~(?=\/)/, () => home),
  );

  const botTokens = slack ? [slack.botToken, slack.appToken] : [];
  const passed = Object.entries(environment).filter(
    ([name, value]) =>
      !withheld.some((pattern) => pattern.test(name)) && !botTokens.some((token) => value.includes(token)),
  );
  const env = {
    ...Object.fromEntries(passed),
    ...(slackUserToken && { SLACK_USER_TOKEN: slackUserToken }),
    SLACK_API_URL: slackApiUrl,
    HERO_SLACK_RATE_SCALE: `${slackRateScale}`,
  };
  const [command, ...lead] = program === 'hero' ? HERO_COMMAND : [program];
  return { command, args: [...lead, ...args], env };
}
