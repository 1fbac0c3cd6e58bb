// The other half of the cookie. Storage belongs to one origin, port included, so no other local server gets it.
const NAME = 'hero-key';

const given = /^#key=(\w+)$/.exec(location.hash)?.[1];
if (given) {
  localStorage.setItem(NAME, given);
  history.replaceState(null, '', location.pathname);
}

export function pageKey(): string {
  return localStorage.getItem(NAME) ?? '';
}
