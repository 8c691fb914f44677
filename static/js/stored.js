/** One JSON value in web storage, which may be full or switched off: pages work without it. */
export function storedAs(area, key) {
  const attempt = (action) => {
    try {
      return action(window[area]);
    } catch {
      return null;
    }
  };
  return {
    get: () => attempt((storage) => JSON.parse(storage.getItem(key))),
    set: (value) => attempt((storage) => storage.setItem(key, JSON.stringify(value)) ?? true),
    remove: () => attempt((storage) => storage.removeItem(key)),
  };
}
