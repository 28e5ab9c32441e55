// Leads the keyboard into and out of Streamlit's popovers, which stand at the very end of the page, and onward from
// a button that is drawn anew. It closes a menu once an action is chosen. It is loaded in one module with page.js.
const POPOVER = '[data-testid="stPopoverBody"]'
const openerOfPopover = () => document.querySelector('[data-testid="stPopoverButton"][aria-expanded="true"]')

function closePopover(opener) {
  if (opener.ariaExpanded === "true") opener.click()
  opener.focus({ preventScroll: true })
}

function tabThroughPopover(event) {
  const opener = openerOfPopover()
  const body = opener && document.querySelector(POPOVER)
  if (!body) return
  if (event.key === "Escape" && body.contains(event.target)) {
    // The first press may only close a list inside it.
    setTimeout(() => opener.ariaExpanded === "true" || opener.focus())
  }
  if (event.key !== "Tab") return
  const isReachable = each => each.tabIndex >= 0 && !each.disabled && each.checkVisibility() && !each.closest("[inert]")
  const controls = [...body.querySelectorAll("*")].filter(isReachable)
  if (event.target === opener && !event.shiftKey && controls.length) controls[0].focus()
  else if (event.target === controls.at(event.shiftKey ? 0 : -1)) closePopover(opener)
  else return
  event.preventDefault()
}

function closeMenu(event) {
  const opener = event.target.closest('[class*="st-key-el-menu-"] button') && openerOfPopover()
  if (opener) setTimeout(closePopover, 0, opener)
}

// On a phone the list of pages covers the page that was chosen.
function closeListOfPages(event) {
  if (!event.target.closest('[data-testid="stSidebarNavLink"]')) return
  setTimeout(() => document.querySelector('[data-testid="stSidebarCollapseButton"] button')?.click())
}

// A button that has acted is drawn anew or not at all, and the focus goes with it. Until the next key or click, it
// is given to the nearest button with the same words, or else to the tab that is open. A form in a popover hands it
// back to the popover's button.
let keepingFocus

function keepFocus(event) {
  const pressed = ["Enter", " "].includes(event.key) && event.target.closest("button")
  // A key that is held down must not press the new drawing too.
  if (pressed && event.repeat) return event.preventDefault()
  clearInterval(keepingFocus)
  const sendsForm = event.key === "Enter" && event.target.matches(`${POPOVER} input`)
  const left = ((pressed || sendsForm) && event.target.closest(POPOVER) && openerOfPopover()) || pressed
  if (!left) return
  const shown = selector => [...document.querySelectorAll(selector)].filter(each => each.checkVisibility())
  // An opener's arrow turns as its popover closes.
  const wordsOf = button => (button.querySelector("p") ?? button).textContent
  const top = button => button.getBoundingClientRect().top
  const [words, was] = [wordsOf(left), top(left)]
  let looks = 0
  keepingFocus = setInterval(() => {
    const isIdle = document.querySelector('[data-test-script-state="notRunning"]')
    looks = isIdle && document.activeElement === document.body ? looks + 1 : 0
    if (looks < 3) return
    const same = shown("button:enabled").filter(each => wordsOf(each) === words)
    same.sort((a, b) => Math.abs(top(a) - was) - Math.abs(top(b) - was))
    const next = same[0] ?? shown('[role="tab"][aria-selected="true"]:not(.stColumn + .stColumn *)').at(-1)
    next?.focus({ preventScroll: true })
  }, 200)
}

if (!globalThis.elroiPopovers) {
  globalThis.elroiPopovers = true
  addEventListener("keydown", tabThroughPopover, true)
  for (const name of ["keydown", "pointerdown"]) addEventListener(name, keepFocus, true)
  addEventListener("click", closeMenu)
  addEventListener("click", closeListOfPages, true)
}
