// A stand-in for GitHub's REST API, over a bare repo that the git server hosts. Branches and merges are real.
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';

export const GITHUB_TOKEN = 'the-operators-github-token';
const NAME = 'acme/app';
const IDENTITY = ['-c', 'user.name=GitHub', '-c', 'user.email=noreply@example.com'];

class Refusal extends Error {
  constructor(
    readonly status,
    message,
    readonly errors = undefined,
  ) {
    super(message);
  }
}

/** `origin` is what the git server's `host` gave. The caller closes it, and expects no `violations`. */
export async function startGitHub(origin) {
  let serial = 1000;
  let busy = 0;
  let wroteAt = -Infinity;
  const runs = [];
  const statuses = [];

  const github = {
    url: '',
    pulls: [],
    /** Each call to the API: `method`, `path` and `status`. */
    calls: [],
    /** What GitHub's docs forbid, or advise against. */
    violations: [],
    settings: { allow_merge_commit: true, allow_squash_merge: true, allow_rebase_merge: false },
    quota: { limit: 5000, remaining: 5000, reset: Math.ceil(Date.now() / 1000) + 3600 },
    /** As with a fine-grained token. */
    hidesCheckRuns: false,
    /** Set it to the words with which a rule refuses merges. */
    rule: undefined,
    /** Called with each call before it takes effect. What it gives, as `{ status, headers, message }`, is the answer. */
    before: undefined,
    /** Called after that, and awaited. If it gives `drop`, no answer is sent. */
    after: undefined,

    /** Someone opens one on the website. A fork's has `fork`, and its commit as `sha`. */
    open({ head, base = 'main', title = 'Their work', body = '', fork = undefined, sha = undefined }) {
      const pull = {
        number: github.pulls.length + 1,
        head,
        base,
        title,
        body,
        fork,
        sha,
        state: 'open',
        reviews: [],
        comments: [],
      };
      github.pulls.push(pull);
      origin.git('update-ref', `refs/pull/${pull.number}/head`, headOf(pull));
      return pull;
    },
    /** A job of GitHub Actions, with its check run. Without a conclusion it is running. It replaces one of its name. */
    check(sha, name, conclusion = null, log = '') {
      const earlier = runs.findIndex((run) => run.sha === sha && run.name === name);
      if (earlier >= 0) runs.splice(earlier, 1);
      runs.push({ id: ++serial, sha, name, conclusion, log });
    },
    status(sha, context, state, description = null) {
      statuses.push({
        id: ++serial,
        sha,
        context,
        state,
        description,
        target_url: `https://ci.example/${serial}`,
      });
    },
    review(pull, { by = 'reviewer', state, body = '', comments = [], association = 'MEMBER' }) {
      const [id, user] = [++serial, { login: by }];
      pull.reviews.push({
        id,
        user,
        state,
        body,
        author_association: association,
        html_url: `${pageOf(pull)}#review-${id}`,
      });
      pull.comments.push(
        ...comments.map((comment) => ({ id: ++serial, pull_request_review_id: id, user, ...comment })),
      );
    },
    async close() {
      server.closeAllConnections();
      await new Promise((resolve) => server.close(resolve));
    },
  };

  const pageOf = ({ number }) => `https://github.example/${NAME}/pull/${number}`;
  const headOf = (pull) => pull.sha ?? origin.tip(pull.head);
  const mergedTree = (pull) => {
    const key = `${origin.tip(pull.base)} ${headOf(pull)}`;
    if (pull.tried?.key === key) return pull.tried.tree;
    pull.tried = { key, fresh: true };
    try {
      pull.tried.tree = origin.git('merge-tree', '--write-tree', ...key.split(' '));
    } catch {
      // It conflicts.
    }
    return pull.tried.tree;
  };

  const listed = (pull) => ({
    number: pull.number,
    title: pull.title,
    body: pull.body,
    state: pull.state,
    draft: false,
    merged_at: pull.merged ? new Date(1e12).toISOString() : null,
    html_url: pageOf(pull),
    updated_at: new Date(1e12 + pull.reviews.length * 1000).toISOString(),
    head: { ref: pull.head, sha: headOf(pull), repo: { full_name: pull.fork ?? NAME } },
    base: { ref: pull.base, repo: { full_name: NAME } },
  });
  /** As on GitHub, the first look after a change finds `mergeable` unknown. */
  function whole(pull) {
    const canMerge = pull.state === 'open' && Boolean(mergedTree(pull));
    const isKnown = pull.state === 'open' && !pull.tried.fresh;
    if (pull.tried) pull.tried.fresh = false;
    const known = canMerge ? (github.rule ? 'blocked' : 'clean') : 'dirty';
    return {
      ...listed(pull),
      merged: Boolean(pull.merged),
      mergeable: isKnown ? canMerge : null,
      mergeable_state: isKnown ? known : 'unknown',
    };
  }
  const pullAt = (number) => github.pulls[number - 1] ?? refuse(404, 'Not Found');
  const runOf = ({ id, name, conclusion }) => ({
    id,
    name,
    conclusion,
    status: conclusion ? 'completed' : 'in_progress',
    html_url: `https://github.example/${NAME}/job/${id}`,
  });
  const runsAt = (sha) => runs.filter((run) => run.sha === sha);
  const invalid = (message) =>
    refuse(422, 'Validation Failed', [{ resource: 'PullRequest', code: 'custom', message }]);
  function refuse(status, message, errors = undefined) {
    throw new Refusal(status, message, errors);
  }

  function create({ title, head, base, body }) {
    if (!title || !head || !base || title.length > 256) invalid('A field is missing or too long');
    if (!origin.tip(head) || !origin.tip(base)) invalid('No such branch');
    if (github.pulls.some((pull) => pull.state === 'open' && pull.head === head && !pull.fork))
      invalid(`A pull request already exists for acme:${head}.`);
    if (origin.git('rev-list', '--count', `${base}..${head}`) === '0')
      invalid(`No commits between ${base} and ${head}`);
    return { status: 201, body: whole(github.open({ title, head, base, body })) };
  }

  function merge(pull, { sha, merge_method: method = 'merge' }) {
    if (!sha) github.violations.push('A merge named no commit');
    if (sha !== headOf(pull)) refuse(409, 'Head branch was modified. Review and try the merge again.');
    if (github.rule) refuse(405, github.rule);
    if (pull.state !== 'open' || !mergedTree(pull)) refuse(405, 'Pull Request is not mergeable');
    if (!github.settings[method === 'merge' ? 'allow_merge_commit' : `allow_${method}_merge`])
      refuse(405, 'That method is not allowed');
    const parents = ['-p', pull.base, ...(method === 'merge' ? ['-p', sha] : [])];
    const commit = origin.git(...IDENTITY, 'commit-tree', ...parents, '-m', pull.title, mergedTree(pull));
    origin.git('update-ref', `refs/heads/${pull.base}`, commit);
    Object.assign(pull, { state: 'closed', merged: method, sha });
    return { body: { merged: true, sha: commit } };
  }

  /** Each gives a `body`, or a `list` to be paged, under `key` if it has one. */
  const routes = {
    'GET ': () => ({ body: { full_name: NAME, default_branch: 'main', ...github.settings } }),
    'GET /pulls': (_id, { head, state = 'open' }) => ({
      list: github.pulls
        .filter(
          (pull) =>
            (state === 'all' || pull.state === state) &&
            (!head?.includes(':') || (!pull.fork && head === `acme:${pull.head}`)),
        )
        .map(listed)
        .reverse(),
    }),
    'POST /pulls': (_id, _query, body) => create(body),
    'GET /pulls/*': (number) => ({ body: whole(pullAt(number)) }),
    'PUT /pulls/*/merge': (number, _query, body) => merge(pullAt(number), body),
    'GET /pulls/*/reviews': (number) => ({ list: pullAt(number).reviews }),
    'GET /pulls/*/comments': (number) => ({ list: pullAt(number).comments }),
    'GET /commits/*/check-runs': (sha) =>
      github.hidesCheckRuns
        ? refuse(403, 'Resource not accessible by personal access token')
        : {
            key: 'check_runs',
            list: runsAt(sha).map((run) => ({
              ...runOf(run),
              output: { title: null, summary: null, text: null },
            })),
          },
    'GET /commits/*/status': (sha) => {
      const latest = [
        ...new Map(statuses.filter((each) => each.sha === sha).map((each) => [each.context, each])).values(),
      ];
      return { key: 'statuses', list: latest, body: { sha, state: latest[0]?.state ?? 'pending' } };
    },
    'GET /actions/runs': (_id, { head_sha }) => ({
      key: 'workflow_runs',
      list: runsAt(head_sha)
        .slice(0, 1)
        .map(({ id }) => ({ id })),
    }),
    'GET /actions/runs/*/jobs': (id) => ({
      key: 'jobs',
      list: runsAt(runs.find((run) => run.id === Number(id))?.sha).map(runOf),
    }),
    'GET /actions/jobs/*/logs': (id) => ({ status: 302, headers: { location: `${github.url}/logs/${id}` } }),
  };

  function answer(request, url, sent) {
    const { authorization, accept, 'user-agent': agent, 'x-github-api-version': version } = request.headers;
    if (!/^(bearer|token) /i.test(authorization) || !authorization.endsWith(` ${GITHUB_TOKEN}`))
      refuse(401, 'Bad credentials');
    if (!agent || !accept?.includes('vnd.github') || version !== '2022-11-28')
      github.violations.push('A header is missing');
    if (github.quota.remaining === 0) refuse(403, 'API rate limit exceeded');
    const rest = url.pathname.startsWith(`/repos/${NAME}`)
      ? url.pathname.slice(`/repos/${NAME}`.length)
      : '/none';
    const id = /\/([0-9a-f]{40}|\d+)(?=\/|$)/.exec(rest)?.[1];
    const route = routes[`${request.method} ${rest.replace(`/${id}`, '/*')}`] ?? refuse(404, 'Not Found');
    const query = Object.fromEntries(url.searchParams);
    const { list, key, ...result } = route(id, query, sent && JSON.parse(sent));
    if (!list) return result;

    const [size, page] = [Math.min(100, Number(query.per_page ?? 30)), Number(query.page ?? 1)];
    const items = list.slice((page - 1) * size, page * size);
    url.searchParams.set('page', `${page + 1}`);
    return {
      headers: list.length > page * size ? { link: `<${url}>; rel="next"` } : {},
      body: key ? { ...result.body, total_count: list.length, [key]: items } : items,
    };
  }

  const server = createServer(async (request, response) => {
    const url = new URL(request.url, github.url);
    const sent = await text(request).catch(() => undefined);
    if (sent === undefined) return;
    if (url.pathname.startsWith('/logs/')) {
      if (request.headers.authorization) github.violations.push("A log's address got the token");
      const { log } = runs.find(({ id }) => url.pathname === `/logs/${id}`);
      return response.end(log.replace(/^/gm, '2026-01-01T00:00:00.0000000Z '));
    }
    const call = { method: request.method, path: url.pathname.replace(`/repos/${NAME}`, ''), status: 0 };
    if (++busy > 1) github.violations.push('Two calls at once');
    response.on('close', () => call.status || busy--);
    if (call.method !== 'GET') {
      // Hero counts from when it sends, and a busy machine may deliver the first write late.
      if (performance.now() - wroteAt < 500) github.violations.push('Two writes without a pause');
      wroteAt = performance.now();
    }

    let result;
    try {
      const forced = github.before?.(call);
      result = forced ? { ...forced, body: { message: forced.message } } : answer(request, url, sent);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      result = { status: error.status, body: { message: error.message, errors: error.errors } };
    }
    const body = JSON.stringify(result.body) ?? '';
    const etag = `W/"${createHash('sha1').update(body).digest('hex')}"`;
    const isRead = call.method === 'GET' && !result.status;
    const status = isRead && request.headers['if-none-match'] === etag ? 304 : (result.status ?? 200);
    if (status !== 304 && github.quota.remaining > 0) github.quota.remaining--;
    github.calls.push({ ...call, status });
    if ((await github.after?.(call)) === 'drop' || response.closed) return response.destroy();

    call.status = status;
    busy--;
    const limits = Object.entries(github.quota).map(([name, value]) => [`x-ratelimit-${name}`, value]);
    const headers = {
      'content-type': 'application/json',
      ...Object.fromEntries(limits),
      ...(isRead && { etag }),
      ...result.headers,
    };
    response.writeHead(status, headers).end(status === 304 ? undefined : body);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  github.url = `http://127.0.0.1:${server.address().port}`;
  return github;
}
