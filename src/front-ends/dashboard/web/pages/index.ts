import { Audit } from './audit.js';
import { Doctor } from './doctor.js';
import { Overview } from './overview.js';
import type { Page } from './page.js';
import { Personal } from './personal.js';
import { Search } from './search.js';
import { Session } from './session.js';

export const PAGES: Page[] = [
  { path: '/', label: 'Sessions', view: Overview },
  { path: '/sessions', under: '/', view: Session },
  { path: '/personal', label: 'Personal', view: Personal },
  { path: '/search', label: 'Search', view: Search },
  { path: '/audit', label: 'Audit', view: Audit },
  { path: '/doctor', label: 'Doctor', view: Doctor },
];
