import { destination, type Logger, pino } from 'pino';

/** JSON lines for a service manager, plain lines for a person at a terminal. Every line is redacted. */
export async function createLog(level: string, redact: (text: string) => string): Promise<Logger> {
  const stream = process.stdout.isTTY
    ? (await import('pino-pretty')).default({ translateTime: 'SYS:HH:MM:ss', singleLine: true, sync: true })
    : destination({ sync: true });
  // A log on a full disk is no reason to stop.
  stream.on('error', () => undefined);
  return pino({ level, base: undefined, hooks: { streamWrite: redact } }, stream);
}
