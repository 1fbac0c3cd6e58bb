// A program: `tool-guard.js RULES_FILE`, with a `PreToolUse` payload on stdin. It needs no daemon.
import { readFileSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { objectionTo } from './tool-rules.js';

const rules = JSON.parse(readFileSync(process.argv[2] ?? '', 'utf8'));
const objection = await objectionTo(JSON.parse(await text(process.stdin)), rules);
if (objection) {
  const hookSpecificOutput = {
    hookEventName: 'PreToolUse',
    permissionDecision: 'deny',
    permissionDecisionReason: objection,
  };
  console.log(JSON.stringify({ hookSpecificOutput }));
}
