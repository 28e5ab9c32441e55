// What every page needs of the browser: one click of a double click, and a way on after a lost connection.
const CLICKABLE = 'button, a, [data-action]'
const REPEATS = '[class*="st-key-"][class*="-repeat"], [data-testid="stNumberInput"], [data-repeat]'

// The second half may land on a button that has been drawn since the first, which the server cannot tell.
function dropSecondClick(event) {
  if (event.detail < 2 || !event.target.closest(CLICKABLE) || event.target.closest(REPEATS)) return
  event.preventDefault()
  event.stopImmediatePropagation()
}

const isConnected = () => document.querySelector('[data-test-connection-state="CONNECTED"]')

// The server drops the connection of a tab whose sign-in has ended. Its address then shows the form.
async function askForPassword() {
  if (isConnected()) return
  const answer = await fetch("_stcore/signed-in").catch(() => null)
  if (answer?.status === 401) location.reload()
}

// To leave a page from its script, Streamlit first gives that page the new query and then changes the path.
// Back would stop at the address between the two, which names nothing on that page.
function skipAddressBetweenPages() {
  const push = history.pushState.bind(history)
  let isPassing = false
  for (const name of ["pointerdown", "keydown", "popstate"]) addEventListener(name, () => (isPassing = false), true)
  history.pushState = (state, title, address) => {
    const next = new URL(address ?? "", location.href)
    const leaves = next.pathname !== location.pathname
    if (isPassing && leaves && next.search === location.search) history.replaceState(state, title, address)
    else push(state, title, address)
    isPassing = !leaves
  }
}

// The server knows a move in the history from a click that was sent with an old address, but not a link within
// a page. So such a link is followed as a move in the history.
function followLinkWithinPage(event) {
  const link = event.target.closest('a[data-testid="stPageLink-NavLink"], a.el-link')
  // A link to the first page has no path of its own, and so seems to stay on any page.
  const stays = link?.pathname === location.pathname && /^[^?]/.test(link.getAttribute("href"))
  if (!stays || event.ctrlKey || event.metaKey || event.shiftKey) return
  event.preventDefault()
  event.stopImmediatePropagation()
  if (link.search !== location.search) history.pushState({}, "", link.href)
  dispatchEvent(new PopStateEvent("popstate"))
}

export default function ({ setTriggerValue }) {
  const isNew = !globalThis.elroiRedraw
  globalThis.elroiRedraw = () => setTriggerValue("reconnected", true)
  if (!isNew) return
  skipAddressBetweenPages()
  for (const name of ["mousedown", "click"]) addEventListener(name, dropSecondClick, true)
  addEventListener("click", followLinkWithinPage, true)
  setInterval(askForPassword, 500)
  // After a restart the server knows none of the page's buttons, and would drop the next click or prompt.
  const watch = { subtree: true, attributeFilter: ["data-test-connection-state"] }
  new MutationObserver(() => isConnected() && globalThis.elroiRedraw()).observe(document.body, watch)
}
