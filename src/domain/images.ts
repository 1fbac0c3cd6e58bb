/** How each kind of image that Hero shows begins. SVG is left out, since it can hold scripts. */
const SIGNATURES: [type: string, start: RegExp][] = [
  ['image/png', /^89504e470d0a1a0a/],
  ['image/jpeg', /^ffd8ff/],
  ['image/gif', /^47494638/],
  ['image/webp', /^52494646.{8}57454250/],
];

export const IMAGE_NAME = /\.(png|jpe?g|gif|webp)$/i;

/** Its media type, if this is such an image. */
export function imageTypeOf(content: Buffer): string | undefined {
  const start = content.toString('hex', 0, 12);
  return SIGNATURES.find(([, signature]) => signature.test(start))?.[0];
}
