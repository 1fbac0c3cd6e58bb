import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { providerAccess } from '../../../src/runtimes/claude/provider.js';

test('a cloud that the managed settings choose gets its variables', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'hero-managed-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const names = async () => (await providerAccess({ HOME: folder, AWS_REGION: 'eu-west-1' }, folder)).names;
  expect(await names()).toEqual([]);

  writeFileSync(join(folder, 'managed-settings.json'), '\ufeff{"env":{"CLAUDE_CODE_USE_BEDROCK":"1"}}');
  expect(await names()).toEqual(['AWS_REGION']);
});
