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

function show(root, markup) {
  if (root.markup === markup) return
  const template = document.createElement("template")
  template.innerHTML = root.markup = markup
  patchChildren(root, template.content)
  reveal(root)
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
  const roots = () => [...document.querySelectorAll(".el-live")].filter(root => root.feed === address)
  socket.onmessage = ({ data }) => {
    const { panels, stale } = JSON.parse(data)
    const mine = roots()
    Object.assign(feed.panels, panels)
    for (const root of mine) if (root.panel in panels) show(root, panels[root.panel])
    if (stale && !feed.stale) mine[0]?.rerun()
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

export default function ({ data, parentElement, setTriggerValue }) {
  let root = parentElement.querySelector(":scope > .el-live")
  if (!root) {
    root = parentElement.appendChild(document.createElement("div"))
    root.className = "el-live"
  }
  Object.assign(root, { panel: data.name, feed: data.feed, rerun: () => setTriggerValue("action", "") })
  // What the feed has sent is never older than what the script drew.
  show(root, (data.feed && feedAt(data.feed).panels[data.name]) || data.html)
  root.onclick = event => {
    const target = event.target.closest("[data-action], [data-copy]")
    if (target?.dataset.copy !== undefined) copy(target)
    else if (target) setTriggerValue("action", target.dataset.action)
  }
  root.onkeydown = event => {
    if (!["Enter", " "].includes(event.key) || !event.target.matches("[data-action]:not(button)")) return
    event.preventDefault()
    setTriggerValue("action", event.target.dataset.action)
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
