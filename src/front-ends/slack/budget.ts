interface Rate {
  burst: number;
  perSecond: number;
}

/** A burst and a minute's refill add up to the tier, so no minute ever holds more than Slack allows. */
const tier = (perMinute: number): Rate => ({ burst: perMinute / 5, perSecond: (perMinute * 0.8) / 60 });

const TIER_3 = tier(50);
const RATES: [RegExp, Rate][] = [
  [/^chat\.postMessage$/, { burst: 3, perSecond: 1 }],
  [
    /^(reactions\.remove|search\.messages|users\.list|conversations\.(create|list|archive|setTopic))$/,
    tier(20),
  ],
  [/^(chat\.(postEphemeral|getPermalink)|views\..*|files\..*|users\.info|auth\.test)$/, tier(100)],
];

interface Bucket extends Rate {
  tokens: number;
  filledAt: number;
  blockedUntil: number;
}

/** Slack's rate limits: one token bucket for each method, and for posts one for each channel. */
export class Budgets {
  private readonly buckets = new Map<string, Bucket>();

  constructor(
    private readonly scale = 1,
    private readonly now: () => number = () => performance.now(),
  ) {}

  /** Milliseconds until a call may go and still leave `spare` calls for more urgent ones. */
  wait(method: string, channel?: string, spare = 0): number {
    const bucket = this.bucket(method, channel);
    const missing = Math.min(1 + spare, bucket.burst) - bucket.tokens;
    return Math.ceil(Math.max(0, bucket.blockedUntil - this.now(), (missing / bucket.perSecond) * 1000));
  }

  spend(method: string, channel?: string): void {
    this.bucket(method, channel).tokens -= 1;
  }

  /** Honours a Retry-After. One call may go when it has passed. */
  block(method: string, channel: string | undefined, ms: number): void {
    const bucket = this.bucket(method, channel);
    bucket.blockedUntil = Math.max(bucket.blockedUntil, this.now() + ms);
    bucket.tokens = Math.min(bucket.tokens, 0);
  }

  private bucket(method: string, channel?: string): Bucket {
    const key = method === 'chat.postMessage' ? `${method} ${channel}` : method;
    const bucket = this.buckets.get(key) ?? this.fullBucket(method);
    const now = this.now();
    const gained = ((now - bucket.filledAt) / 1000) * bucket.perSecond;
    bucket.tokens = Math.min(bucket.burst, bucket.tokens + gained);
    bucket.filledAt = now;
    this.buckets.set(key, bucket);
    return bucket;
  }

  private fullBucket(method: string): Bucket {
    const rate = RATES.find(([pattern]) => pattern.test(method))?.[1] ?? TIER_3;
    const burst = Math.max(1, rate.burst * this.scale);
    const perSecond = rate.perSecond * this.scale;
    return { burst, perSecond, tokens: burst, filledAt: this.now(), blockedUntil: 0 };
  }
}
