import { execFileSync } from 'node:child_process';

// Without a listener of its own, the one that write-file-atomic adds would end the process.
process.on('SIGXFSZ', () => {});

const limitFileSize = (limit) => execFileSync('prlimit', ['--pid', `${process.pid}`, `--fsize=${limit}:`]);

/** While `work` runs, this process can write to no file. Programs that run already are not affected. */
export async function withoutWrites(work) {
  limitFileSize(0);
  try {
    return await work();
  } finally {
    limitFileSize('unlimited');
  }
}

/** The runtime with a `report` that throws inside `whileFull`, where no file can be written either. */
export function onSmallDisk(runtime) {
  const disk = { isFull: false, failures: 0 };
  const failing = (context) => ({
    ...context,
    report(events, checkpoint) {
      if (disk.isFull && ++disk.failures) throw new Error('database or disk is full');
      context.report(events, checkpoint);
    },
  });
  return Object.assign(disk, {
    runtime: {
      ...runtime,
      launch: (context) => runtime.launch(failing(context)),
      adopt: (context) => runtime.adopt(failing(context)),
    },
    async whileFull(work) {
      disk.isFull = true;
      try {
        await withoutWrites(work);
      } finally {
        disk.isFull = false;
      }
    },
  });
}
