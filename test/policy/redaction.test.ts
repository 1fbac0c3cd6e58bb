import fc from 'fast-check';
import { expect, test } from 'vitest';
import { createRedactor, endsInsideKey, hideRestOfKey, secretValues } from '../../src/policy/redaction.js';
import { DUMMY_TOKENS, dummyPrivateKey, noise } from '../support/dummy-secrets.js';

const OWN = `own.${noise(40, 'own')}`;
const redact = createRedactor([OWN, 'short', 'postgres://localhost/db?p="x"']);
const key = dummyPrivateKey();
const keyLines = key.trim().split('\n').slice(1, -1);
const leakedLines = (text) => keyLines.filter((line) => text.includes(line));

test.each(Object.entries({ ...DUMMY_TOKENS, own: OWN }))(
  'a %s token is hidden, and its line stays',
  (_name, token) => {
    expect(redact(`TOKEN="${token}" ok\nA=${token}\nPATH=/bin`)).toBe(
      'TOKEN="[redacted]" ok\nA=[redacted]\nPATH=/bin',
    );
  },
);

test.each([
  [`git clone https://me:${noise(12)}@example.com/x`, 'git clone https://me:[redacted]@example.com/x'],
  [`aws_secret_access_key = ${noise(40)}`, 'aws_secret_access_key = [redacted]'],
  [`-H "Authorization: Bearer ${noise(30)}"`, '-H "Authorization: Bearer [redacted]"'],
  [JSON.stringify({ url: 'postgres://localhost/db?p="x"' }), '{"url":"[redacted]"}'],
])('%s is known by its place', (text, expected) => {
  expect(redact(text)).toBe(expected);
});

test.each([
  'Fix the password reset form',
  'the token is read from SLACK_BOT_TOKEN=xoxb-your-token-here',
  'task-runner-configuration-for-the-2024-release-branch and sk-learn',
  `commit ${'3f2a9c1b'.repeat(5)} in 123e4567-e89b-12d3-a456-426614174000`,
  `"integrity": "sha512-${noise(86)}=="`,
  'postgres://user:password@localhost and postgres://localhost',
  'curl -H "Authorization: Bearer $TOKEN"',
  'npm_config_user_agent, hf_hub_download, a short word',
  'grep -r "-----BEGIN PRIVATE KEY-----" .',
  'echo -----BEGIN PRIVATE KEY-----; rm -rf x; echo -----END PRIVATE KEY-----',
])('%s is left alone', (text) => {
  expect(redact(text)).toBe(text);
});

test('tokens on neighbouring lines are all hidden', () => {
  const tokens = Object.values(DUMMY_TOKENS);
  for (const first of tokens) {
    for (const second of tokens) expect(redact(`${first}\n${second}`)).toMatch(/^(\[redacted\]\n?)+$/);
  }
});

test('an exact value is hidden wherever a line is broken in it', () => {
  fc.assert(
    fc.property(
      fc.integer({ min: 1, max: OWN.length - 1 }),
      fc.constantFrom('\n', '\r\n', '\n    ', ' │\n│ '),
      (at, gap) => {
        expect(redact(`a ${OWN.slice(0, at)}${gap}${OWN.slice(at)} b`)).toBe('a [redacted] b');
      },
    ),
    { seed: 1 },
  );
});

test.each(['github', 'aws', 'anthropic'])('a %s token is hidden when a program wraps it', (name) => {
  const token = DUMMY_TOKENS[name];
  expect(redact(`${token.slice(0, 15)}\n  ${token.slice(15)} b`)).toBe('[redacted] b');
});

test('a wrapped value is hidden when its lines come in two batches', () => {
  expect([redact(`a ${OWN.slice(0, 20)}\n`), redact(`${OWN.slice(20)} b\n`)]).toEqual([
    'a [redacted]\n',
    '[redacted] b\n',
  ]);
});

test.each(Object.entries({ ...DUMMY_TOKENS, own: OWN }))(
  'a draft never shows the secret part of a %s token',
  (_name, token) => {
    for (let length = 1; length <= token.length; length++) {
      const shown = redact(`is ${token.slice(0, length)}`, true).replace('[redacted]', '');
      expect(shown.length, shown).toBeLessThanOrEqual('is sk_live_'.length);
    }
  },
);

const secret = noise(64, 'secret');
const wrapped = (text) => text.replace(/.{16}(?=.)/g, '$&\n  ');

test.each([
  ['a bridge token', 'herobridge_', '0123456789abcdef'.repeat(4), ''],
  ['a password in an address', 'https://me:', secret.slice(2), '@example.com'],
  ['an AWS secret key', 'aws_secret_access_key = ', secret.slice(0, 40), ''],
  ['a bearer token', 'Authorization: Bearer ', secret, ''],
  ['a wrapped token', 'sk-ant-', wrapped(secret), ''],
  ['a wrapped exact value', '', wrapped(OWN), ''],
  [
    'a private key',
    '-----BEGIN PRIVATE KEY-----\n',
    `${secret}\n${secret}\nAbCd1234==`,
    '\n-----END PRIVATE KEY-----',
  ],
])('a draft shows no four characters of %s, wherever it stops', (_name, before, hidden, after) => {
  const text = `> ${before}${hidden}${after} and so on`;
  const pieces = [...hidden.matchAll(/(?=(\S{4}))/g)].map(([, piece]) => piece);
  for (let length = 1; length <= text.length; length++) {
    const shown = redact(text.slice(0, length), true);
    expect(
      pieces.filter((piece) => shown.includes(piece)),
      shown,
    ).toEqual([]);
  }
  expect(redact(text, true)).toBe(redact(text));
});

test.each(['Listening on http://localhost:3000', 'Password: ', '-----END PRIVATE KEY-----\nDone'])(
  'a draft keeps back nothing of %j',
  (text) => {
    expect(redact(text, true)).toBe(redact(text));
  },
);

test('a token is hidden behind any number of bare prefixes', () => {
  expect(redact(`${'sk-ant-'.repeat(50)}${DUMMY_TOKENS.anthropic}`)).toBe('[redacted]');
});

test.each([
  ['as it is', key],
  ['with CRLF', key.replaceAll('\n', '\r\n')],
  ['in JSON', JSON.stringify({ private_key: key })],
  ['in a diff', key.replace(/^/gm, '+')],
  [
    'with line numbers',
    key
      .split('\n')
      .map((line, n) => `  ${n}\t${line}`)
      .join('\n'),
  ],
  ['without its start', key.split('\n').slice(5).join('\n')],
])('a private key is hidden %s', (_how, text) => {
  const hidden = redact(`before\n${text}after`);
  expect(leakedLines(hidden)).toEqual([]);
  expect(hidden).toMatch(/^before\n[\s\S]*redacted private key[\s\S]*after$/);
});

test('a private key is hidden however its lines are batched', () => {
  const lines = `before\n${key}after\n`.split(/(?<=\n)/);
  fc.assert(
    fc.property(fc.integer({ min: 1, max: 9 }), (size) => {
      let inside = false;
      let shown = '';
      for (let at = 0; at < lines.length; at += size) {
        const text = lines.slice(at, at + size).join('');
        shown += redact(inside ? hideRestOfKey(text) : text);
        inside = endsInsideKey(text, inside);
      }
      expect(leakedLines(shown)).toEqual([]);
      expect(shown).toMatch(/^before\n[\s\S]*\nafter\n$/);
    }),
    { seed: 1, numRuns: 30 },
  );
});

test('passed and secret-looking variables are secrets, and folders are not', () => {
  const environment = {
    DATABASE_URL: 'a',
    JAVA_HOME: '/usr/lib/jvm',
    OPENAI_API_KEY: 'b',
    LANG: 'c',
    KEYBOARD: 'd',
  };
  expect(secretValues({ environment, passEnv: ['DATABASE_URL', 'JAVA_HOME'] })).toEqual(['a', 'b']);
});

// Put together here, so that a scanner does not flag this file.
const AWS_EXAMPLE = ['AKIA', 'IOSFODNN7', 'EXAMPLE'].join('');
const AWS_EXAMPLE_SECRET = ['wJalrXUtnFEMI', 'K7MDENG', 'bPxRfiCYEXAMPLEKEY'].join('/');
const base64 = (value) => Buffer.from(JSON.stringify(value)).toString('base64url');

test.each([
  `aws_access_key_id = ${AWS_EXAMPLE}`,
  `aws_secret_access_key = ${AWS_EXAMPLE_SECRET}`,
  `ghp_${'x'.repeat(36)}`,
  `ghp_MyAccessToken${'0'.repeat(23)}`,
  `sk-ant-api03-${'X'.repeat(40)}`,
  'sk-ant-api03-your-api-key-goes-here',
  `https://hooks.slack.com/services/T${'0'.repeat(8)}/B${'0'.repeat(8)}/${'X'.repeat(24)}`,
  `authorization: "token ${'0'.repeat(39)}1"`,
  `${base64({ alg: 'HS256' })}.${base64({ sub: '1234567890', name: 'John Doe', iat: 1 })}.${noise(43)}`,
  'postgres://postgres:password123@localhost:5432/app',
  'mysql://shop:shop_dev1@127.0.0.1/shop',
  'redis://:changeme1@[::1]:6379',
  'postgres://app:Passw0rd@db/app',
  'https://user:secret123@example.com',
])('the example %s is left alone', (text) => {
  expect(redact(text)).toBe(text);
});

test.each([
  [`postgres://app:${noise(16)}@localhost/app`, noise(16)],
  ['postgres://app:tangerine42@localhost/app', 'tangerine42'],
  ['postgres://app:password123@db.shop.io/app', 'password123'],
  ['postgres://app:password123@localhost.shop.io/app', 'password123'],
  ['postgres://app:password123@10.1.2.3/app', 'password123'],
  [`${AWS_EXAMPLE} ${DUMMY_TOKENS.aws}`, DUMMY_TOKENS.aws],
  [`${DUMMY_TOKENS.github}${'x'.repeat(500)}`, DUMMY_TOKENS.github],
  [`sk-ant-api03-${'x'.repeat(30)}\n${DUMMY_TOKENS.anthropic}`, DUMMY_TOKENS.anthropic],
  [`Authorization: Bearer ${'A'.repeat(21)}${noise(40)}`, noise(40)],
  [`Authorization: Bearer 00D${'0'.repeat(8)}${noise(40)}`, noise(40)],
])('%j only resembles an example, and is hidden', (text, hidden) => {
  expect(redact(text)).not.toContain(hidden);
});

const passed = (name, value) => secretValues({ environment: { [name]: value }, passEnv: [name] });

test.each([
  ['AWS_REGION', 'ap-southeast-2'],
  ['WHERE', 'ap-southeast-2'],
  ['CLOUD_ML_REGION', 'northamerica-northeast1'],
  ['AWS_PROFILE', 'company-staging'],
  ['AWS_ACCESS_KEY_ID', AWS_EXAMPLE],
  ['GOOGLE_CLOUD_PROJECT', 'shop-prod-123456'],
  ['GOOGLE_APPLICATION_CREDENTIALS', '/home/u/gcp.json'],
  ['KUBECONFIG', '/home/u/.kube/staging'],
  ['NODE_OPTIONS', '--max-old-space-size=4096'],
  ['GIT_AUTHOR_EMAIL', 'dev@example.com'],
  ['API_BASE', 'https://api.shop.io/v2'],
  ['OAUTH_TOKEN_URL', 'https://login.shop.io/oauth2/token'],
  ['DATABASE_URL', 'postgres://postgres:postgres@localhost:5432/app?sslmode=disable'],
])('the passed setting %s=%s is no secret', (name, value) => {
  expect(passed(name, value)).toEqual([]);
});

test.each([
  ['DEPLOY', noise(20)],
  ['DEPLOY', 'correct-horse-battery-staple'],
  ['DEPLOY', `/${noise(10)}/${noise(28)}`],
  ['DB_PASSWORD', 'ap-southeast-2'],
  ['PGPASSWORD', '/just/some/words'],
  ['PROJECT', noise(24)],
  ['DATABASE_URL', 'postgres://app:tangerine@localhost/app'],
  ['DATABASE_URL', 'postgres://app:postgres@db.shop.io/app'],
  ['DATABASE_URL', 'postgres://app:tan/ger@ine@db.shop.io/app'],
  ['DATABASE_URL', 'jdbc:postgresql://db.shop.io/app?password=tangerine'],
  ['DATABASE', 'app:tangerine@tcp(db.shop.io)/app'],
  ['ERRORS_URL', `https://${noise(32)}@errors.shop.io/1`],
  ['PING_URL', 'https://ping.shop.io/123e4567-e89b-12d3-a456-426614174000'],
  ['ALERT_WEBHOOK', 'https://chat.shop.io/some-words'],
  ['JAVA_OPTS', '-Ddb.password=tangerine'],
])('the passed value %s=%s is a secret', (name, value) => {
  expect(passed(name, value)).toEqual([value]);
});

test("a proxy's password is hidden, and its address is not", () => {
  const environment = { https_proxy: 'http://builder:tangerine@proxy:3128', HTTP_PROXY: 'http://proxy:3128' };
  const hide = createRedactor(secretValues({ environment, passEnv: [] }));
  expect(hide(Object.values(environment).join(' '))).toBe('http://[redacted]proxy:3128 http://proxy:3128');
});
