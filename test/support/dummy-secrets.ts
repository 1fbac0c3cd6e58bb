import { createHash, generateKeyPairSync } from 'node:crypto';

/** Letters and digits that look random. Built here, so that no file holds a string that a scanner would flag. */
export function noise(length, seed = '') {
  let text = '';
  for (let n = 0; text.length < length; n++)
    text += createHash('sha256').update(`${seed}${n}`).digest('base64').replace(/\W/g, '');
  return `7a${text}`.slice(0, length);
}

export const DUMMY_TOKENS = {
  slack: `xoxb-${'1234567890'}-${'1234567890123'}-${noise(24)}`,
  anthropic: `sk-ant-api03-${noise(90)}`,
  openai: `sk-proj-${noise(60)}`,
  github: `ghp_${noise(36)}`,
  gitlab: `glpat-${noise(20)}`,
  aws: `AKIA${noise(16).toUpperCase()}`,
  google: `AIza${noise(35)}`,
  stripe: `sk_live_${noise(24)}`,
  npm: `npm_${noise(36)}`,
  jwt: `eyJ${noise(30)}.eyJ${noise(60, 'b')}.${noise(43, 'c')}`,
};

export function dummyPrivateKey() {
  return generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey.export({
    type: 'pkcs8',
    format: 'pem',
  });
}
