// What a user has set up for their agent: commands and skills, hooks, MCP servers with forms, and instructions.

import { appendFileSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { stringify } from 'smol-toml';
import { beforeAll, beforeEach, describe, expect, it } from 'vitest';
import { gate } from '../support/model/index.js';
import { AGENTS, lastResults, openAgent, sharedHero, toldTo } from './agent-thread.js';

const MCP_SERVER = fileURLToPath(new URL('../runtimes/codex/mcp-server.mjs', import.meta.url));

const PROMPT_HOOK = `case $(cat) in
  *by-exit-code*) echo "no secrets, please" >&2; exit 2 ;;
  *by-decision*) echo '{"decision":"block","reason":"the policy says no"}' ;;
  *by-continue*) echo '{"continue":false,"stopReason":"not on a Friday"}' ;;
  *with-context*) echo '{"systemMessage":"mind the freeze","hookSpecificOutput":{"hookEventName":"UserPromptSubmit","additionalContext":"ticket 42 is open"}}' ;;
esac`;
const STOP_HOOK = `grep -q 'active":false.*Nearly there' && { echo "run the tests first" >&2; exit 2; }; exit 0`;
const hook = (command) => [{ hooks: [{ type: 'command', command }] }];

const FORM = {
  message: 'Where shall it go?',
  requestedSchema: {
    type: 'object',
    properties: {
      name: { type: 'string', title: 'Release name' },
      copies: { type: 'integer', title: 'Copies', minimum: 1, maximum: 5 },
      region: { type: 'string', title: 'Region', enum: ['eu', 'us'], enumNames: ['Europe', 'America'] },
      notify: { type: 'boolean', title: 'Notify', default: true },
    },
    required: ['name', 'copies', 'region'],
  },
};
const asks = (ask) => ({ mcp: { server: 'lab', tool: 'form', input: { ask } } });

const hero = sharedHero();
const inHome = (path) => join(hero.env.HOME, path);
const times = (text, wanted) => text.split(wanted).length - 1;
const lastBody = () => JSON.stringify(hero.model.turns.at(-1).body);

function write(path, content) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, typeof content === 'string' ? content : JSON.stringify(content));
}

function script(name, text) {
  write(inHome(`${name}.sh`), text);
  return hook(`sh '${inHome(`${name}.sh`)}'`);
}

function addSkill(agent, name, more = '') {
  const folder = agent === 'claude' ? '.claude' : '.agents';
  const text = `---\nname: ${name}\ndescription: Does the ${name} job\n${more}---\nSteps of ${name}.\n`;
  write(inHome(`${folder}/skills/${name}/SKILL.md`), text);
}

beforeAll(() => {
  const started = inHome('started');
  const lab = { command: process.execPath, args: [MCP_SERVER, `--started=${started}`] };
  const hooks = { UserPromptSubmit: script('prompt', PROMPT_HOOK), Stop: script('stop', STOP_HOOK) };
  for (const agent of AGENTS) for (const name of ['shipit', 'tidy']) addSkill(agent, name);

  write(inHome('.claude/settings.json'), {
    permissions: { allow: ['mcp__lab__form'] },
    hooks: {
      ...hooks,
      SessionStart: hook(`echo hook >> '${started}'`),
      UserPromptExpansion: hook('grep -q by-expansion && { echo "not that command" >&2; exit 2; }; exit 0'),
      PostToolUse: hook(
        `grep -q by-tool && echo '{"continue":false,"stopReason":"enough for today"}'; exit 0`,
      ),
    },
  });
  write(inHome('.claude/CLAUDE.md'), 'Always answer in haiku.');
  const state = JSON.parse(readFileSync(inHome('.claude.json'), 'utf8'));
  write(inHome('.claude.json'), { ...state, mcpServers: { lab } });

  const config = inHome('.codex/config.toml');
  write(config, `developer_instructions = "Always answer in haiku."\n${readFileSync(config, 'utf8')}`);
  appendFileSync(
    config,
    stringify({ mcp_servers: { lab: { ...lab, default_tools_approval_mode: 'approve' } } }),
  );
  write(inHome('.codex/hooks.json'), { hooks });
  write(inHome('.codex/prompts/draft.md'), 'Draft it.');
});

describe.each(AGENTS)('%s', (agent) => {
  let thread;
  const told = (wanted) =>
    thread.waitFor(wanted, () => [thread.text(), toldTo(hero, 'UOWNER')].find((text) => wanted.test(text)));
  const outcomes = async () =>
    (await hero.audit('--session', thread.id, '--kind', 'turn.ended')).map(({ event }) => event.outcome);

  beforeAll(async () => {
    thread = await openAgent(hero, `${agent} app`, { ready: agent === 'claude' });
    if (agent === 'codex') {
      await thread.sees('Hooks need review');
      thread.say('!key down enter');
      await thread.reaches('ready', 'idle');
    }
  });

  beforeEach(async () => {
    hero.slack.ephemerals.length = 0;
    await thread.skip();
  });

  describe('commands and skills', () => {
    it('are listed without a model call, a hook or an MCP server', async () => {
      await thread.chat('first words');
      const before = [hero.model.turns.length, readFileSync(inHome('started'), 'utf8')];
      thread.say('!commands');
      const list = await told(/shipit.*Does the shipit job/);

      expect(list).not.toMatch(/`(config|model|clear|update-config|loop)\b/);
      expect([hero.model.turns.length, readFileSync(inHome('started'), 'utf8')]).toEqual(before);
    });

    it('get a hint when a reply starts like one, and other slashes are prose', async () => {
      thread.say(' /shipit today');
      await thread.sees('!run shipit today');
      thread.say(' /etc/hosts is wrong');
      await thread.finishes('/etc/hosts is wrong');
      expect(hero.model.prompts.join()).not.toContain('shipit today');
    });

    it('run with their arguments, also one that was added a moment ago', async () => {
      addSkill(agent, 'fresh');
      thread.say('!run fresh for the 5th');
      await thread.finishes('You said');
      expect(lastBody()).toContain('Steps of fresh.');
      expect(hero.model.turns.at(-1).prompt).toContain('for the 5th');
      expect(thread.text()).not.toMatch(/Typed at the terminal|Interrupted/);
    });

    it('run once when the daemon is killed on the way', async () => {
      thread.say(`!run tidy the ${agent} attic`);
      await thread.waitFor('the dispatch', async () => {
        const { data } = await hero.ask('inspect', { session: thread.id });
        return (
          JSON.stringify(data).includes('dispatched') || hero.model.prompts.at(-1).includes(`${agent} attic`)
        );
      });
      await hero.restart();
      await thread.finishes('You said');
      await thread.chat();
      expect(hero.model.prompts.filter((prompt) => prompt.includes(`${agent} attic`))).toHaveLength(1);
      expect(thread.text()).not.toContain('uncertain');
    });

    it('cannot be started by the arguments of another', async () => {
      const calls = hero.model.turns.length;
      thread.say(`!run shipit ${agent === 'claude' ? '/' : '$'}tidy up`);
      await thread.sees(agent === 'claude' ? 'as another command' : 'would start that skill too');
      expect(hero.model.turns).toHaveLength(calls);
    });

    it('are refused by any other name, also when a stopped session is asked', async () => {
      thread.say('!run ship');
      await told(/no command or skill .?ship\b.*Did you mean/);
      await hero.ask('stop', { session: thread.id });
      await thread.skip();
      thread.say('!run model haiku');
      await thread.sees(/no command or skill .?model/);
      expect(readFileSync(inHome('.claude/settings.json'), 'utf8')).not.toContain('haiku');
    });

    if (agent === 'claude')
      it('warn of hooks and of tools that skip approval', async () => {
        addSkill(agent, 'risky', 'allowed-tools:\n  - Bash(git *)\nhooks:\n  Stop: []\n');
        thread.say('!run risky');
        await thread.sees(/hooks, which run outside the sandbox.*Bash\(git \*\).* without asking/);
        await thread.finishes('You said');
      });

    if (agent === 'claude')
      it('say why when they fail before the model is called', async () => {
        write(inHome('.claude/commands/broken.md'), 'The state: !`ls no-such-file`');
        thread.say('!run broken');
        await thread.sees(/The command did not run.*no-such-file/s);
        expect(thread.text()).not.toContain('Interrupted');
      });

    if (agent === 'claude')
      it('may run in the background, which is no interrupt', async () => {
        const held = gate();
        addSkill(agent, 'aside', 'context: fork\n');
        hero.model.on('Steps of aside', { stream: ['All ', 'clear.'], gate: held });
        thread.say('!run aside');
        await thread.sees('runs in the background');
        await thread.reaches('idle');
        held.open();
        await thread.finishes('You said');
        expect(thread.text()).not.toMatch(/Typed at the terminal|Interrupted/);
      });

    if (agent === 'codex')
      it('include a review, which is told once across a restart', async () => {
        const held = gate();
        hero.model.on('the login page', { stream: ['No ', 'findings.'], gate: held });
        thread.say('!run review the login page');
        await held.reached;
        await hero.restart();
        held.open();
        await thread.finishes('No findings.');
        thread.say('!run review');
        await thread.finishes('You said: Review the current code changes');
        await hero.restart();
        thread.say('!run tidy afterwards');
        await thread.finishes('You said: $tidy afterwards');
        expect(times(thread.text(), 'No findings.')).toBe(1);
        expect(times(thread.text(), 'Review the current code changes')).toBe(1);
        expect(thread.text()).not.toMatch(/Typed at the terminal|Interrupted|Cut short|uncertain/);
      });

    if (agent === 'codex')
      it('include a review that can be interrupted', async () => {
        const held = gate();
        hero.model.on('the long file', { stream: ['Not ', 'yet.'], gate: held });
        thread.say('!run review the long file');
        await held.reached;
        thread.say('!interrupt');
        await thread.sees('Interrupted');
        held.open();
        await thread.chat();
      });

    if (agent === 'codex')
      it('leave out custom prompts, and say so', async () => {
        thread.say('!run draft');
        expect(await told(/cannot run a custom prompt/)).toContain('Make it a skill');
      });
  });

  describe('a hook', () => {
    it.each([
      ['by-exit-code', 'no secrets, please'],
      ['by-decision', 'the policy says no'],
      ['by-continue', 'not on a Friday'],
    ])('that blocks a prompt %s is quoted, and the next prompt goes through alone', async (words, reason) => {
      const before = (await outcomes()).length;
      thread.say(`stop this ${words}`);
      expect(hero.slack.textOf(await thread.sees(reason))).toMatch(/One of your hooks.* blocked this prompt/);
      await thread.reaches('idle');
      expect((await thread.chat(`after ${reason.length}`)).prompt.trim()).toBe(`after ${reason.length}`);
      expect((await outcomes()).slice(before)).not.toContain('interrupted');
      expect(thread.text()).not.toMatch(/uncertain|did not read/);
    });

    it.each([
      ['by-exit-code', 'no secrets, please'],
      ['by-continue', 'not on a Friday'],
    ])('that blocks a reply in mid-turn %s is quoted once', async (words, reason) => {
      const held = gate();
      thread.prompt({ stream: ['Slow ', 'answer.'], gate: held });
      await held.reached;
      const reply = thread.say(`meanwhile ${words}`);
      await thread.waitFor('the reply to be typed', async () => {
        const entries = await hero.audit('--session', thread.id, '--kind', 'input');
        const since = entries.slice(entries.findLastIndex(({ event }) => event.text === reply.text));
        return since.length > 2 && since[0].event.text === reply.text;
      });
      held.open();
      await thread.sees(reason);
      await thread.chat();
      expect(times(thread.text(), reason)).toBe(1);
      expect(thread.text()).toContain('Slow answer.');
      expect(thread.text()).not.toMatch(/uncertain|Interrupted|Typed at the terminal/);
    });

    it('that adds context or a message is quoted, and the same context only once', async () => {
      await thread.chat('one with-context');
      await thread.sees(/UserPromptSubmit.*added context.*ticket 42 is open/s);
      await thread.chat('two with-context');
      await thread.waitFor('both messages', () => thread.having('mind the freeze').length === 2);
      expect(thread.having('ticket 42 is open')).toHaveLength(1);
    });

    it('that makes the agent go on is quoted, and is not taken for typing', async () => {
      let calls = 0;
      const answer = () => ({ say: ++calls === 1 ? 'Nearly there.' : 'Tested.' });
      hero.model.on('run the tests first', answer);
      thread.prompt(answer);
      await thread.sees(/Stop.*told the agent to go on.*run the tests first/s);
      await thread.finishes('Tested.');
      expect(thread.text()).not.toContain('Typed at the terminal');
    });

    if (agent === 'claude')
      it("that blocks a command's expansion, or stops after a tool, is quoted", async () => {
        thread.say('!run shipit by-expansion');
        await thread.sees(/UserPromptExpansion.*blocked.*not that command/s);
        thread.prompt({ run: 'echo by-tool' });
        await thread.sees(/PostToolUse.*stopped the turn.*enough for today/s);
        await thread.reaches('idle');
        expect(thread.text()).not.toContain('Interrupted');
      });
  });

  describe("an MCP server's form", () => {
    it('is filled in, checked and sent, across a kill of the daemon', async () => {
      thread.prompt(asks(FORM));
      const message = await thread.button('Submit');
      expect(hero.slack.textOf(message)).toMatch(/A form from lab.*Where shall it go\?/s);
      await hero.restart();

      const values = { 'Release name': 'Spring', Copies: '9', Region: 'America' };
      await hero.slack.click({ message, label: 'Submit', values });
      await told(/"Copies" takes a whole number, 1 to 5/);
      await thread.click('Submit', { values: { ...values, Copies: '3' } });
      await thread.finishes();
      expect(JSON.parse(/\{"action.*\}\}/.exec(lastResults(hero).replaceAll('\\', ''))[0])).toEqual({
        action: 'accept',
        content: { name: 'Spring', copies: 3, region: 'us', notify: true },
      });
      expect(thread.having('A form from lab')).toHaveLength(1);
    });

    it('can be declined', async () => {
      thread.prompt(asks(FORM));
      await thread.button('Submit');
      await thread.click('Decline');
      await thread.finishes();
      expect(lastResults(hero)).toContain('decline');
    });

    it('is withdrawn by an interrupt', async () => {
      thread.prompt(asks(FORM));
      const card = await thread.button('Submit');
      thread.say('!interrupt');
      await thread.sees('Interrupted');
      await thread.waitFor('the buttons to go', () => hero.slack.buttonsOf(card).length === 0);
      await thread.chat();
    });

    it('that asks for a visit to a page shows its whole address', async () => {
      const url = 'https://login.example.com/connect?state=7';
      thread.prompt(asks({ mode: 'url', message: 'Sign in first.', url, elicitationId: 'one' }));
      expect(hero.slack.textOf(await thread.button('Submit'))).toContain(url);
      expect(JSON.stringify(await thread.sees('asks you to open a page'))).toContain(url);
      await thread.click('Submit');
      await thread.finishes();
      expect(lastResults(hero)).toContain('accept');
    });

    if (agent === 'claude')
      it('that is too large for a card is shown as the screen', async () => {
        const properties = Object.fromEntries(
          Array.from({ length: 21 }, (_, n) => [`f${n}`, { type: 'string' }]),
        );
        thread.prompt(asks({ message: 'So many fields', requestedSchema: { type: 'object', properties } }));
        await thread.sees(/A dialog in the terminal.*So many fields/s);
        thread.say('!key esc');
        await thread.finishes();
      });
  });

  it("is told about its reader, beside the user's instructions, after a clear, a resume and in plan mode", async () => {
    for (const command of ['!clear', '!stop', '!plan', '!compact']) {
      thread.say(command);
      if (command === '!stop') await thread.reaches('closed');
      const body = JSON.stringify((await thread.chat()).body);
      expect(body, command).toMatch(/Slack thread, often on a phone.*call the `notify` tool/);
      expect(body, command).toContain('Always answer in haiku.');
    }
    thread.say('!plan off');
    await thread.sees('Plan mode is off');
  });

  it("takes the agent's title, or one that is chosen at the terminal, and never a placeholder", async () => {
    const title = async () => (await hero.session(thread.id)).title;
    expect(await title()).toBe('first words');
    if (agent === 'claude') {
      hero.model.titles.set('the login page', 'Repair the login');
      thread.say('!clear');
      await thread.chat('please look at why the login page is slow');
      await expect.poll(title).toBe('Repair the login');
    }
    await thread.type('/rename Spring release ');
    await expect.poll(title).toBe('Spring release');
    await thread.chat();
    expect(await title()).toBe('Spring release');
  });

  if (agent === 'claude')
    describe('key bindings', () => {
      const file = () => inHome('.claude/keybindings.json');
      async function bind(bindings) {
        await hero.ask('stop', { session: thread.id });
        write(file(), { bindings: [{ context: 'Chat', bindings }] });
      }
      async function interrupts() {
        const held = gate();
        thread.prompt({ stream: ['One line.\n\nAnother.\n', 'More.'], gate: held });
        await thread.sees('One line.');
        thread.say('!interrupt');
        await thread.sees('Interrupted');
        held.open();
        await thread.chat();
      }

      it('that move submit, stash and cancel to other keys are followed', async () => {
        await bind({
          ...{ Return: 'chat:newline', 'ctrl+s': 'chat:modelPicker', escape: null },
          ...{ 'control+enter': 'chat:submit', 'meta+s': 'chat:stash' },
        });
        await thread.chat();
        await thread.press('half a thought');
        await thread.shows(/half a thought/);
        expect((await thread.chat('whole words')).prompt).toBe('whole words');
        await thread.shows(/❯.half a thought/);
        await interrupts();
      });

      it('that leave no key to set a draft aside, or to submit, are named', async () => {
        await bind({ enter: 'chat:newline', 'ctrl+s': null });
        await thread.chat();
        await thread.press('half a thought');
        await thread.shows(/half a thought/);
        thread.say('more words');
        await thread.sees(/half-typed prompt.*keybindings.json.* binds .?ctrl\+s.? to nothing/);

        write(file(), {
          bindings: [{ context: 'Chat', bindings: { enter: 'chat:newline', 'ctrl+x enter': null } }],
        });
        thread.say('last words');
        await thread.sees(/keybindings.json.* binds .?enter.? to .?chat:newline/);
        expect(thread.text()).not.toContain('uncertain');
      });

      it("in vim's modes take replies and an interrupt", async () => {
        await hero.ask('stop', { session: thread.id });
        rmSync(file(), { force: true });
        write(inHome('.claude/settings.json'), { editorMode: 'vim' });
        await thread.chat();
        await thread.shows(/-- INSERT --/);
        await interrupts();
        await thread.press('Escape');
        await thread.shows(/^(?!.*-- INSERT --)/s);
        expect((await thread.chat('dd in normal mode')).prompt).toBe('dd in normal mode');
      });
    });
});
