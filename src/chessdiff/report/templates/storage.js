// Some browsers refuse a page its storage. The page then works until it is closed, and says so.
function withStorage(use) {
  try {
    return use();
  } catch {
    document.getElementById("forgetful").hidden = false;
  }
}

const stored = (key) => withStorage(() => JSON.parse(localStorage.getItem(key)));
const store = (key, value) => withStorage(() => localStorage.setItem(key, JSON.stringify(value)));
