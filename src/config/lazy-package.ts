import { createRequire } from 'node:module';

/** A package that is loaded at its first use, for code that cannot wait for an `import()`. */
export function lazyPackage<Exports>(name: string): () => Exports {
  let loaded: Exports | undefined;
  return () => {
    loaded ??= createRequire(import.meta.url)(name) as Exports;
    return loaded;
  };
}
