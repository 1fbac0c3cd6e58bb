// bubblewrap gives up if a file is replaced while it mounts over it, and Claude Code replaces `~/.claude.json` all the time.
// Nothing has run in the sandbox by then, so it is safe to build it again.

export const MOUNT_ATTEMPTS = 5;

export function isMountFailure(message: string): boolean {
  return message.includes("bwrap: Can't bind mount");
}
