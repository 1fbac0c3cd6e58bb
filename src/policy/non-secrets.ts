// What has a secret's shape or place, and is none. Whatever these rules do not know stays a secret.

/** AWS's example keys, the example token of jwt.io, and the login in the RFC on Basic authentication. */
const DOCUMENTED_EXAMPLE =
  /^(A[KS]IA\w{9}EXAMPLE|[\w/+]{30}EXAMPLEKEY|eyJ[\w-]+\.eyJzdWIiOiIxMjM0NTY3ODkwIiwibmFtZSI6IkpvaG4gRG9lI[\w-]+\.[\w-]{43}|QWxhZGRpbjpvcGVuIHNlc2FtZQ==)$/;
const FILLER = /x{8}|0{8}|your|example|placeholder/i;

/** This machine, the names that are reserved for examples, and a container's name, which has no dot. */
const LOCAL_HOST =
  /^(127(\.\d+){3}|0\.0\.0\.0|\[::1\]|host\.docker\.internal|[a-z][\w-]*|([\w-]+\.)*(localhost|test|example|example\.(com|org|net)))$/i;
const DUMMY_WORDS =
  /p[a4]ssw[o0]rd|passwd|pass|pwd|secret|change_?me|postgres|mysql|mongo|redis|admin|root|guest|user|test|example|dummy|local|super|your|dev|app|db|my/gi;

const SECRET_NAME = /(^|_)(KEY|TOKEN|SECRET|PASSWORD)(_|$)/;
/** A variable in `HERO_PASS_ENV` with such a name is always secret. For any other, the name is not enough. */
const SUSPECT_NAME = /KEY|TOKEN|SECRET|PASS|PWD|PHRASE|CREDENTIAL|AUTH|HOOK|DSN|SALT|COOKIE|PRIVATE/i;
const PATH_NAME = /(PATH|HOME|DIR|ROOT|FILE|SOCK|CREDENTIALS)$/;
const SETTING_NAME =
  /(^|_)(REGION|ZONE|LOCATION|PROFILE|ENV|ENVIRONMENT|STAGE|HOST|HOSTNAME|DOMAIN|PORT|PROJECT|(PROJECT|ACCOUNT)_ID|ORG|BUCKET|CLUSTER|CONTEXT|NAMESPACE|DATABASE|DB|NAME|USER|USERNAME|EMAIL|MODEL|VERSION|TOOLCHAIN|TARGET|PLATFORM|BRANCH|TAG|IMAGE|LEVEL|LOG|DEBUG|MODE|TZ|LOCALE|LANG|TERM|SHELL|EDITOR|PAGER|PYTHON|TRIPLE|LIBS)$|^LC_|^(PG(HOST|USER|DATABASE)|GO(PRIVATE|OS|ARCH))$|(FLAGS|OPTS|OPTIONS)$/i;
/** A cloud's region, a version or an IPv4 address. */
const SETTING_VALUE =
  /^(([a-z]+-){1,2}(north|south|east|west|central){1,2}-?\d{1,2}(-?[a-f])?|v?\d+(\.\d+){2,3}(-[a-z]+\.?\d*)?(:\d+)?)$/;
const PATH_VALUE = /^(~|\.\.?)?\/[\w.@ -]+\//;
const ADDRESS = /^[a-z][\w+.:-]*:\/\/(?:([^:@/]*)(?::([^@]*))?@)?(\[[\w:]+\]|[^:/?#]*)(.*)$/i;

function isDocumentedExample(token: string): boolean {
  return DOCUMENTED_EXAMPLE.test(token);
}

/** Whether a text in a token's format only shows where a token would go, such as `ghp_` and a row of x. */
export function isPlaceholder(token: string): boolean {
  if (isDocumentedExample(token)) return true;
  // A real token may stand right beside the filler.
  return (
    FILLER.test(token) &&
    !token
      .replace(/x{8,}|0{8,}/gi, ' ')
      .split(/[\W_]/)
      .some(looksRandom)
  );
}

/** A stock word or the user's name, perhaps with a few digits, for a server that only a developer has. */
export function isDummyLogin(user: string, password: string, host: string): boolean {
  const rest = password.replace(user, '').replace(DUMMY_WORDS, '');
  return LOCAL_HOST.test(host) && /^[_.-]*(\d{0,4}|123456?7?8?9?)$/.test(rest);
}

/** Whether a variable's value has to be hidden. One that is `passed` to sessions does, unless it is plainly a setting. */
export function isSecretVariable(name: string, value: string, passed: boolean): boolean {
  if (isDocumentedExample(value)) return false;
  if (PATH_NAME.test(name) && /^~?\//.test(value)) return false;
  if (SECRET_NAME.test(name) && !name.startsWith('GIT_CONFIG_')) {
    // As in `TOKEN_URL` or `KEY_VAULT_NAME`, the last word says what the value is.
    const isAboutSecret = /_(URL|URI|ENDPOINT|NAME|REGION)$/.test(name);
    return !(isAboutSecret && isSetting(name, value));
  }
  return passed && (SUSPECT_NAME.test(name.replace(/AUTHOR|^GOPRIVATE$/, '')) || !isSetting(name, value));
}

function isSetting(name: string, value: string): boolean {
  const [address, user = '', password, host = '', rest = ''] = ADDRESS.exec(value) ?? [];
  if (address) {
    const hasLogin = password !== undefined && !isDummyLogin(user, password, host);
    return !hasLogin && !rest.includes('@') && !mayHoldSecret(`${user} ${host} ${rest}`);
  }
  if (SETTING_VALUE.test(value)) return true;
  return (SETTING_NAME.test(name) || PATH_VALUE.test(value)) && !mayHoldSecret(value);
}

/** Errs towards yes: a login, an option such as `password=`, or a word that is long or mixes digits into letters. */
function mayHoldSecret(text: string): boolean {
  if (/:[^\s:@/]+@|(key|token|secret|pass\w{0,6}|pwd|auth|sig\w{0,6})[=: ]/i.test(text)) return true;
  return text.split(/[\W_]/).some((word) => word.length >= 20 || (word.length >= 8 && isMixed(word)));
}

function isMixed(word: string): boolean {
  return /\d[a-z]/i.test(word) || looksRandom(word);
}

/** Random text changes between capitals, small letters and digits every two characters or so. Words do not. */
function looksRandom(word: string): boolean {
  const parts = word.match(/[A-Z]?[a-z]+|[A-Z]+|\d+/g)?.length ?? 0;
  return parts >= 4 && word.length / parts < 5;
}
