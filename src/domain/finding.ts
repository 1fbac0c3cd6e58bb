/** One result of a health check. Whatever is not `ok` comes with its fix. */
export type Finding =
  | { level: 'ok'; subject: string; detail: string }
  | { level: 'warning' | 'problem'; subject: string; detail: string; fix: string };
