import { spawn } from 'node:child_process';

/** Standard output is left to the command that follows the bootstrap. */
export function say(message) {
  process.stderr.write(`hero: ${message}\n`);
}

/** Runs a program in view, and says whether it succeeded. */
export function run([program, ...args], options = {}) {
  return new Promise((resolve) => {
    spawn(program, args, { stdio: ['inherit', process.stderr, process.stderr], ...options })
      .on('error', (error) => {
        say(`Could not run ${program}: ${error.message}`);
        resolve(false);
      })
      .on('exit', (code) => resolve(code === 0));
  });
}
