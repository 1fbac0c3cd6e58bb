export const NESTED_FAILURE_ADVICE =
  'This machine does not let the sandbox start. `hero doctor` says how to allow it.';

/** Whether sandbox-runtime's helper says here that it could not make its namespaces inside bubblewrap's. */
export function isNestedFailure(output: string): boolean {
  return /^apply-seccomp: /m.test(output);
}
