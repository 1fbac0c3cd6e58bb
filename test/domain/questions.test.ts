import { expect, it } from 'vitest';
import { questionAtEnd } from '../../src/engine/sessions/awaited-reply.js';
import { programIn } from '../../src/front-ends/slack/thread/progress.js';
import { isBareYesOrNo } from '../../src/policy/bare-answers.js';
import { isQuestion } from '../../src/runtimes/shell/questions.js';

it.each([
  ['Done.\n\nShall I push it?', 'Shall I push it?'],
  ['**Which one?** 🙂', '**Which one?** 🙂'],
  ['Keep `old.ts`? I can also remove it.', 'Keep `old.ts`? I can also remove it.'],
  ['Which one?\n\n- a\n  more on a\n- b', 'Which one?'],
  ['どちらにしますか？', 'どちらにしますか？'],
  ['Why did it fail? The port was taken.\n\nIt is fixed.', undefined],
  ['Use `a ? b : c` or `x?`', undefined],
  ['See https://example.com/?q=1', undefined],
  ['Like so:\n```\nok?\n```', undefined],
])('finds the question that ends %j', (markdown, question) => {
  expect(questionAtEnd(markdown)).toBe(question);
});

it('tells a prompt that asks from other open lines', () => {
  const asking = [
    'Continue? [Y/n]',
    'Proceed (yes/no/[fingerprint])?',
    'Password:',
    'package name: (app)',
    'Stage this hunk [y,n,q]?',
    'Press any key',
    'Ok to proceed? (y)',
  ];
  expect(asking.filter((line) => !isQuestion(line))).toEqual([]);
  expect(['>>>', 'Building...', ' 45% [=====>   ]', ':', 'sqlite>', ''].filter(isQuestion)).toEqual([]);
});

it('tells a bare yes or no from a reply that says more', () => {
  const bare = [
    'y',
    'YES',
    ' Yes please! ',
    'ok, go ahead.',
    '👍🏽',
    '+1',
    'No.',
    'no thanks',
    'Don’t',
    '“yes”',
    'LGTM',
  ];
  expect(bare.filter((text) => !isBareYesOrNo(text))).toEqual([]);
  expect(
    ['no, use the other folder', 'yes but only src', 'ok?', 'nothing', 'go test', '', '🎉', '1'].filter(
      isBareYesOrNo,
    ),
  ).toEqual([]);
});

it.each([
  ['cd app && CI=1 npm test -- -u', 'npm test'],
  ['for i in 1 2; do echo $i; sleep 1; done', 'sleep'],
  ['./build.sh --all', './build.sh'],
  ['echo hello', undefined],
  ['echo "a; rm x" && make', 'make'],
])('names the program in %j', (line, program) => {
  expect(programIn(line)).toBe(program);
});
