// Makes the children of a node match new markup, touching only what differs.
function patchChildren(node, wanted) {
  const next = [...wanted.childNodes]
  next.forEach((child, index) => {
    const current = node.childNodes[index]
    if (!current) node.appendChild(child)
    else if (current.nodeName !== child.nodeName || current.dataset?.key !== child.dataset?.key) {
      current.replaceWith(child)
    } else if (current.nodeType !== Node.ELEMENT_NODE) patchText(current, child.data)
    else if (!current.isEqualNode(child)) patchElement(current, child)
  })
  while (node.childNodes.length > next.length) node.lastChild.remove()
}

function patchText(node, text) {
  // Appending keeps a selection that the reader has made in streaming text.
  if (text.startsWith(node.data)) node.appendData(text.slice(node.data.length))
  else node.data = text
}

function patchElement(element, wanted) {
  // Whether a <details> is open is the reader's choice.
  for (const name of element.getAttributeNames()) {
    if (name !== "open" && !wanted.hasAttribute(name)) element.removeAttribute(name)
  }
  for (const { name, value } of wanted.attributes) {
    if (name !== "open" && element.getAttribute(name) !== value) element.setAttribute(name, value)
  }
  const follows = element.hasAttribute("data-follow")
  const atEnd = follows && element.scrollHeight - element.scrollTop - element.clientHeight < 24
  patchChildren(element, wanted)
  if (atEnd) element.scrollTop = element.scrollHeight
}

function parse(markup) {
  return Object.assign(document.createElement("template"), { innerHTML: markup }).content
}

const panelsIn = node => [...node.querySelectorAll("[data-panel]")]

function show(root, markup, newer = {}) {
  if (root.markup === markup) return
  const wanted = parse((root.markup = markup))
  for (const panel of panelsIn(wanted)) {
    if (panel.dataset.panel in newer) panel.innerHTML = newer[panel.dataset.panel]
  }
  const hadFocus = root.contains(document.activeElement)
  patchChildren(root, wanted)
  reveal(root)
  // Whatever was clicked may be gone, and the keyboard would start again at the top of the page.
  if (hadFocus && !root.contains(document.activeElement)) {
    const next = root.revealed ?? root.querySelector('[aria-selected="true"]')
    next?.focus({ preventScroll: true })
  }
}

// What the feed has sent is never older than what the script drew.
function showDrawn(root) {
  const { html, feed } = root.drawn
  root.awaited = null
  show(root, html, feed ? feedAt(feed).panels : {})
}

// All the panels of a page share one connection, which lasts while any of them asks for it.
const feeds = (globalThis.elroiFeeds ??= new Map())

function feedAt(address) {
  if (!feeds.has(address)) feeds.set(address, connect(address))
  return feeds.get(address)
}

function connect(address) {
  const socket = new WebSocket(new URL(address, location).href.replace(/^http/, "ws"))
  const feed = { panels: {}, stale: false }
  const roots = () => [...document.querySelectorAll(".el-live")].filter(root => root.drawn.feed === address)
  socket.onmessage = ({ data }) => {
    const { panels, stale } = JSON.parse(data)
    const mine = roots()
    Object.assign(feed.panels, panels)
    for (const panel of mine.flatMap(panelsIn)) {
      if (panel.dataset.panel in panels) patchChildren(panel, parse(panels[panel.dataset.panel]))
    }
    for (const root of mine) root.markup = null
    if (stale && !feed.stale) mine[0]?.send("")
    feed.stale = stale
    if (mine.length) requestAnimationFrame(() => socket.readyState === socket.OPEN && socket.send("drawn"))
    else socket.close()
  }
  socket.onclose = () => {
    feeds.delete(address)
    if (!feed.stale) setTimeout(() => roots().length && feedAt(address), 1000)
  }
  return feed
}

const PREVIEW_MS = 150
const ANSWER_MS = 10_000
let clicks = 0
const nextFrame = () => new Promise(resolve => requestAnimationFrame(() => setTimeout(resolve)))
const after = ms => new Promise(resolve => setTimeout(resolve, ms))

// Streamlit keeps the browser busy for a tenth of a second once it hears of a click, so the preview goes first.
// Until the script has answered this click, whatever it draws is older than what shows.
async function click(root, target) {
  const { action, noPreview } = target.dataset
  if (!root.drawn.preview) return root.send(action)
  const id = (root.awaited = `${performance.timeOrigin}:${++clicks}`)
  if (target.role === "tab") {
    for (const tab of target.parentElement.children) tab.ariaSelected = tab === target
    root.markup = null
  }
  const previewed = noPreview === undefined && Promise.race([preview(root, action, id), after(PREVIEW_MS)])
  root.sent = Promise.all([root.sent, previewed]).then(() => root.isConnected && root.send(action, id))
  await after(ANSWER_MS)
  if (root.awaited === id) showDrawn(root)
}

async function preview(root, action, id) {
  const query = new URLSearchParams(location.search)
  query.set("action", action)
  const markup = await fetch(`${root.drawn.preview}?${query}`).then(answer => answer.json()).catch(() => null)
  if (typeof markup === "string" && root.awaited === id) show(root, markup)
  await nextFrame()
}

function tabBeside(tab, key) {
  const tabs = [...tab.parentElement.children]
  const index = { ArrowLeft: tabs.indexOf(tab) - 1, ArrowRight: tabs.indexOf(tab) + 1, Home: 0, End: -1 }[key]
  return index === undefined ? null : tabs.at(index % tabs.length)
}

export default function ({ data, parentElement, setTriggerValue }) {
  let root = parentElement.querySelector(":scope > .el-live")
  if (!root) {
    root = parentElement.appendChild(document.createElement("div"))
    root.className = "el-live"
  }
  const isBehind = root.awaited && data.preview === root.drawn.preview && data.answered !== root.awaited
  Object.assign(root, { drawn: data, send: (action, id = "") => setTriggerValue("click", [action, id]) })
  if (!isBehind) showDrawn(root)
  root.onclick = event => {
    const target = event.target.closest("[data-action], [data-copy]")
    if (target?.dataset.copy !== undefined) copy(target)
    else if (target) click(root, target)
  }
  // All that are ticked, since Streamlit may drop the first of two quick clicks.
  root.onchange = () => root.send([...root.querySelectorAll("input:checked")].map(box => box.value).join(" "))
  root.onkeydown = event => {
    const { key, target } = event
    const presses = ["Enter", " "].includes(key) && target.matches("[data-action]:not(button)")
    const next = presses ? target : target.role === "tab" && !event.altKey && tabBeside(target, key)
    if (!next) return
    event.preventDefault()
    next.focus()
    click(root, next)
  }
}

// Brings the current item of a list into view when it changes, and only then.
function reveal(root) {
  const current = root.querySelector('[aria-current="true"]')
  if (current && current !== root.revealed) current.scrollIntoView({ block: "nearest" })
  root.revealed = current
}

async function copy(button) {
  await navigator.clipboard?.writeText(button.dataset.copy)
  button.animate([{ opacity: 0.2 }, { opacity: 1 }], 500)
}
