/** A Vitest reporter that closes a run with one plain line, for whatever reads CI's log. */
export default class TallyReporter {
  onTestRunEnd(files, unhandledErrors) {
    const count = (state) => files.flatMap((file) => [...file.children.allTests(state)]).length;
    // A file that does not load, or whose set-up throws, has no failed test to show for it.
    const suites = files.flatMap((file) => [file, ...file.children.allSuites()]);
    const broken = suites.filter((suite) => suite.errors().length > 0).length;

    const failed = count('failed') + broken + unhandledErrors.length;
    const skipped = count('skipped');
    console.log(`${count('passed')} passed, ${failed} failed${skipped ? `, ${skipped} skipped` : ''}`);
  }
}
