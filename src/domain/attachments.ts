// The limits on the files of one message. The dashboard's browser code checks them too, before it uploads.

const MOST_FILES = 10;
export const MOST_ATTACHED_BYTES = 25e6;

export function filesProblem(sizes: number[]): string | undefined {
  if (sizes.length > MOST_FILES) return `One message may have ${MOST_FILES} files. Send them in several.`;
  if (sizes.reduce((sum, size) => sum + size, 0) <= MOST_ATTACHED_BYTES) return undefined;
  return `The files of one message may have ${MOST_ATTACHED_BYTES / 1e6} MB together. Send less.`;
}
