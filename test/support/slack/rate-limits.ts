const PER_MINUTE = { 1: 1, 2: 20, 3: 50, 4: 100 };
const POST_BURST = 10;
const MINUTE_MS = 60_000;

/** Slack's tiers, counted over a sliding minute, and its one post a second for each channel. */
export class RateLimits {
  #windows = new Map();
  #buckets = new Map();

  constructor(scale, postBurst = POST_BURST) {
    this.scale = scale;
    this.postBurst = postBurst;
  }

  /** Counts a call and returns 0, or returns the whole seconds to wait. */
  admit(key, tier, channel) {
    if (!tier || this.scale === Number.POSITIVE_INFINITY) return 0;
    const waitMs = tier === 'post' ? this.#post(`${key} ${channel}`) : this.#tiered(key, PER_MINUTE[tier]);
    return Math.ceil(waitMs / 1000);
  }

  #tiered(key, perMinute) {
    const now = Date.now();
    const recent = (this.#windows.get(key) ?? []).filter((time) => time > now - MINUTE_MS);
    this.#windows.set(key, recent);
    if (recent.length >= perMinute * this.scale) return recent[0] + MINUTE_MS - now;
    recent.push(now);
    return 0;
  }

  #post(key) {
    const now = Date.now();
    const burst = Math.max(1, this.postBurst * this.scale);
    const last = this.#buckets.get(key) ?? { tokens: burst, time: now };
    const tokens = Math.min(burst, last.tokens + ((now - last.time) / 1000) * this.scale);
    if (tokens < 1) return ((1 - tokens) * 1000) / this.scale;
    this.#buckets.set(key, { tokens: tokens - 1, time: now });
    return 0;
  }
}
