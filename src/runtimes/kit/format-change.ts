import { type RuntimeEvent, warning } from './runtime.js';

/** `what` names the thing, as in "a `Stop` hook". */
export function formatChangeInWords(program: string, what: string): string {
  return `${program} gave Hero ${what} in a form that it cannot read, so this thread may miss something. A new ${program} may have changed it: \`hero doctor\` names the tested version. Update Hero, or go back to that one.`;
}

/** Reports each such thing once in a session. */
export function noteFormatChange(
  { state, emit }: { state: { unreadable: string[] }; emit(event: RuntimeEvent): void },
  program: string,
  what: string,
): void {
  if (state.unreadable.includes(what)) return;
  state.unreadable.push(what);
  emit(warning(formatChangeInWords(program, what)));
}
