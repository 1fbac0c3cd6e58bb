// One small package for each of npm, pip, cargo and go, as the files that their registries serve.

import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { createRepo } from '../support/hero.js';

export function writeFiles(folder, files) {
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
}

/** Gives each path's content, for a server at `url`. Cargo's index is a git repo, `index` in `folder`. */
export function packagesAt(url, folder) {
  const pack = (command, top, files) => {
    const dir = join(folder, `source-${top.replace(/\W/g, '')}`);
    writeFiles(join(dir, top), files);
    execFileSync('sh', ['-c', command], { cwd: dir });
    return readFileSync(join(dir, '..', 'packed'));
  };
  const tar = (top, files) => pack('tar czf ../packed *', top, files);
  const zip = (top, files) =>
    pack(
      `find * -type f | python3 -c "import sys, zipfile
with zipfile.ZipFile('../packed', 'w') as z: [z.write(name.strip()) for name in sys.stdin]"`,
      top,
      files,
    );

  const manifest = { name: 'greet', version: '1.0.0' };
  const tarball = tar('package', {
    'package.json': JSON.stringify(manifest),
    'index.js': "module.exports = 'hello';",
  });
  const integrity = `sha512-${createHash('sha512').update(tarball).digest('base64')}`;
  const versions = { '1.0.0': { ...manifest, dist: { tarball: `${url}/npm/greet.tgz`, integrity } } };

  const wheel = zip('.', {
    'greet.py': "word = 'hello'\n",
    'greet-1.0.dist-info/METADATA': 'Metadata-Version: 2.1\nName: greet\nVersion: 1.0\n',
    'greet-1.0.dist-info/WHEEL': 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n',
    'greet-1.0.dist-info/RECORD': '',
  });

  const crate = tar('greet-1.0.0', {
    'Cargo.toml': '[package]\nname = "greet"\nversion = "1.0.0"\n',
    'src/lib.rs': 'pub const WORD: &str = "hello";\n',
  });
  const cksum = createHash('sha256').update(crate).digest('hex');
  const index = join(folder, 'index');
  writeFiles(index, {
    'config.json': JSON.stringify({ dl: `${url}/crates` }),
    'gr/ee/greet': JSON.stringify({ name: 'greet', vers: '1.0.0', deps: [], cksum, features: {} }),
  });
  createRepo(index, { PATH: process.env.PATH, HOME: folder });

  const goMod = 'module example.test/greet\n';
  return {
    '/npm/greet': JSON.stringify({ ...manifest, 'dist-tags': { latest: '1.0.0' }, versions }),
    '/npm/greet.tgz': tarball,
    '/pypi/greet/': '<!DOCTYPE html><a href="greet-1.0-py3-none-any.whl">greet-1.0-py3-none-any.whl</a>',
    '/pypi/greet/greet-1.0-py3-none-any.whl': wheel,
    '/crates/greet/1.0.0/download': crate,
    '/go/example.test/greet/@v/v1.0.0.info': '{"Version":"v1.0.0"}',
    '/go/example.test/greet/@v/v1.0.0.mod': goMod,
    '/go/example.test/greet/@v/v1.0.0.zip': zip('example.test/greet@v1.0.0', {
      'go.mod': goMod,
      'greet.go': 'package greet\n\nconst Word = "hello"\n',
    }),
  };
}
