import { readFile } from 'node:fs/promises';
import { z } from 'zod';

const MANIFEST_FILE = new URL('../../../slack-manifest.json', import.meta.url);
const MANIFEST = z.object({ oauth_config: z.object({ scopes: z.object({ bot: z.array(z.string()) }) }) });

async function readManifest(): Promise<unknown> {
  return JSON.parse(await readFile(MANIFEST_FILE, 'utf8'));
}

export async function requiredScopes(): Promise<string[]> {
  return MANIFEST.parse(await readManifest()).oauth_config.scopes.bot;
}

/** Opens Slack's "Create an app" page with Hero's manifest filled in. */
export async function createAppLink(): Promise<string> {
  // Terminals end a link at these characters, which encodeURIComponent leaves as they are.
  const manifest = encodeURIComponent(JSON.stringify(await readManifest())).replace(
    /[!'()*]/g,
    (character) => `%${character.charCodeAt(0).toString(16)}`,
  );
  return `https://api.slack.com/apps?new_app=1&manifest_json=${manifest}`;
}
