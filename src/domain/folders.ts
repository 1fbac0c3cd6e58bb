export function isWithin(path: string, folder: string): boolean {
  return path === folder || path.startsWith(folder.endsWith('/') ? folder : `${folder}/`);
}

/** The innermost of these folders that holds a real path. */
export function innermost<Folder extends { path: string }>(
  folders: Folder[],
  path: string,
): Folder | undefined {
  return folders
    .filter((folder) => isWithin(path, folder.path))
    .sort((a, b) => b.path.length - a.path.length)[0];
}
