// The light and dark themes. The page follows the system unless the user chooses the other one.

const STORAGE_KEY = "qarr.theme";

export function applyStoredTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(STORAGE_KEY) ?? "system";
}

export function toggleTheme() {
  const systemTheme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const otherTheme = systemTheme === "dark" ? "light" : "dark";
  if (document.documentElement.dataset.theme === otherTheme) localStorage.removeItem(STORAGE_KEY);
  else localStorage.setItem(STORAGE_KEY, otherTheme);
  applyStoredTheme();
}
