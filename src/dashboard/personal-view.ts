import type { Finding } from '../domain/finding.js';
import type { Delivery } from '../domain/personal.js';
import type { Request } from '../domain/request.js';

/** The keys of `[personal]` as a form shows them. One that is empty has no value. */
export type PersonalValues = Record<string, string | number | boolean | string[]>;

export interface PersonalView {
  /** Missing while the channel is off. */
  health?: Finding;
  values: PersonalValues;
  repos: string[];
  /** Replies that wait for the owner. */
  asking: Delivery[];
  requests: { session: string; id: string; request: Request }[];
  recent: Delivery[];
}
