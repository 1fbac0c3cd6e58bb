import { LogLevel, type Logger as SdkLogger } from '@slack/web-api';
import type { Logger } from 'pino';

/**
 * The SDK's complaints go to the debug log, because Hero reports each failure in its own words. Its debug
 * lines go nowhere: they hold whole payloads.
 */
export function sdkLogger(log: Logger): SdkLogger {
  const note = (...parts: unknown[]): void => log.debug(`Slack SDK: ${parts.join(' ')}`);
  const ignore = (): void => {};
  return {
    debug: ignore,
    info: ignore,
    warn: note,
    error: note,
    getLevel: () => LogLevel.WARN,
    setLevel: ignore,
    setName: ignore,
  };
}
