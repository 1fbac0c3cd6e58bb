import { createHash } from 'node:crypto';

/** Seeded choices. Each name has a sequence of its own, so timing in one part does not shift another's choices. */
export class Dice {
  private rolls = 0;

  constructor(
    private readonly seed: number,
    private readonly name: string,
  ) {}

  /** A whole number from `least` to `most`. */
  between(least: number, most: number): number {
    const hash = createHash('sha256')
      .update(`${this.seed} ${this.name} ${this.rolls++}`)
      .digest();
    return least + (hash.readUInt32BE() % (most - least + 1));
  }

  oneIn(chances: number): boolean {
    return this.between(1, chances) === 1;
  }

  /** A key, with its value as its weight. */
  pick<Key extends string>(weights: Record<Key, number>): Key {
    const lots = Object.entries<number>(weights).flatMap(([key, weight]) => Array(weight).fill(key));
    return lots[this.between(0, lots.length - 1)];
  }
}
