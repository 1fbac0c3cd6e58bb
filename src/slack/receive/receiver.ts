import { App, type Receiver, type ReceiverEvent } from '@slack/bolt';
import { messageOf } from '../../domain/errors.js';
import type { Finding } from '../../domain/finding.js';
import { Connection } from './connection.js';
import type { Receiving } from './receiving.js';
import { sdkLogger } from './sdk-logger.js';

interface Options extends Receiving {
  appToken: string;
  onConnected(): void;
  onShared(finding: Finding): void;
  /** Stores what an envelope brings. If it throws, Slack gets no acknowledgement and sends it again. */
  beforeAck(body: unknown): void;
}

/** Bolt acknowledges an event before any listener sees it, so events are stored here, ahead of Bolt. */
export class StoringReceiver implements Receiver {
  readonly app: App;
  readonly connection: Connection;

  constructor(private readonly options: Options) {
    const { appToken, log, onConnected, onShared } = options;
    const apiUrl = options.settings().slackApiUrl;
    const onEnvelope = (envelope: ReceiverEvent): void => void this.take(envelope);
    this.connection = new Connection({ appToken, apiUrl, log, onConnected, onShared, onEnvelope });
    this.app = new App({
      receiver: this,
      // Bolt gets no token: every call goes through SlackApi, and a revoked token stops no command.
      authorize: async () => ({}),
      ignoreSelf: false,
      convoStore: false,
      logger: sdkLogger(log),
      clientOptions: { slackApiUrl: apiUrl },
    });
  }

  init(): void {}

  async start(): Promise<void> {
    this.connection.start();
  }

  stop(): Promise<void> {
    return this.connection.stop();
  }

  private async take(envelope: ReceiverEvent): Promise<void> {
    try {
      this.options.beforeAck(envelope.body);
      await this.app.processEvent(envelope);
    } catch (error) {
      this.options.log.error(`Could not take in an event from Slack: ${messageOf(error)}`);
    }
  }
}
