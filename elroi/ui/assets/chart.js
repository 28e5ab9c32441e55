// Draws a Plotly figure once it nears the view, and reports a click on a point that has `customdata`.
const OPTIONS = { displayModeBar: false, showTips: false }
const NEAR = "50% 0px"
const NARROW = 480
const LEGEND_HEIGHT = 20

// Charts are drawn one a frame, so that the first shows at once and scrolling never stalls for long.
let queue = Promise.resolve()
const nextFrame = () => new Promise(resolve => requestAnimationFrame(() => setTimeout(resolve)))

let library
function load(address) {
  return (library ??= new Promise((resolve, reject) => {
    const failed = () => reject((library = undefined))
    document.head.append(Object.assign(document.createElement("script"), { src: address, onload: resolve, onerror: failed }))
  }))
}

function template(root) {
  const style = getComputedStyle(root)
  const [red, green, blue] = style.color.match(/[\d.]+/g)
  const ink = opacity => `rgba(${red}, ${green}, ${blue}, ${opacity})`
  const axis = { automargin: true, gridcolor: ink(0.1), zerolinecolor: ink(0.1), title: { font: { size: 13 }, standoff: 14 } }
  return {
    font: { family: style.fontFamily, size: 12, color: ink(0.7) },
    title: { font: { color: ink(1), weight: 700 } },
    margin: { pad: 6 },
    paper_bgcolor: ink(0),
    plot_bgcolor: ink(0),
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", font: { color: ink(1) } },
    hoverlabel: {
      align: "left",
      bgcolor: style.getPropertyValue("--st-background-color"),
      bordercolor: style.getPropertyValue("--st-border-color"),
      font: { family: style.fontFamily, size: 12, color: ink(1) },
    },
    xaxis: { ...axis, showgrid: false, zeroline: false },
    yaxis: axis,
  }
}

function draw(root) {
  const { figure, colours } = root.wanted
  const look = { ...template(root), colorway: colours }
  const drawing = JSON.stringify([figure, look, root.clientWidth])
  if (!root.clientWidth || drawing === root.drawn) return
  const isNew = !root.drawn
  root.drawn = drawing
  if (isNew) root.replaceChildren()
  const { data, layout } = JSON.parse(figure)
  const size = { width: root.clientWidth, height: root.clientHeight }
  // In a narrow chart the legend takes several lines, and above the plot they would run into the title.
  if (size.width < NARROW) {
    layout.legend = { ...layout.legend, xref: "container", yref: "container", y: 0 }
    layout.margin.t -= LEGEND_HEIGHT
  }
  Plotly.react(root, data, { ...layout, ...size, template: { layout: look } }, OPTIONS)
  if (!isNew) return
  root.on("plotly_click", ({ points: [point] }) => point.customdata && root.report(point.customdata))
  root.on("plotly_hover", ({ points: [point] }) => root.classList.toggle("el-opens", !!point.customdata))
  root.on("plotly_unhover", () => root.classList.remove("el-opens"))
}

addEventListener("beforeprint", () => globalThis.Plotly && document.querySelectorAll(".el-chart").forEach(draw))

// A frame after the library is there, the charts in view have joined the queue.
const drawnInView = address => load(address).catch(() => {}).then(nextFrame).then(() => queue)

export default function ({ data, parentElement, setStateValue, setTriggerValue }) {
  if (!data.figure) {
    parentElement.reported ??= drawnInView(data.library).then(() => parentElement.isConnected && setStateValue("drawn", true))
    return
  }
  let root = parentElement.querySelector(":scope > .el-chart")
  if (!root) {
    root = parentElement.appendChild(document.createElement("div"))
    root.className = "el-chart"
  }
  // This runs again for a new figure, and for a new theme.
  root.stop?.()
  Object.assign(root, { wanted: data, report: value => setTriggerValue("point", value) })
  Object.assign(root, { role: "figure", ariaLabel: data.title })
  root.style.height = `${data.height}px`
  if (!root.drawn) root.textContent = data.title
  load(data.library).catch(() => {})

  let isNear = false
  const failed = () => root.drawn || (root.textContent = "This chart could not be drawn. Reload the page.")
  const update = () => {
    if (isNear) queue = queue.then(() => load(data.library)).then(() => draw(root)).catch(failed).then(nextFrame)
  }
  const nearing = new IntersectionObserver(
    entries => update((isNear = entries.at(-1).isIntersecting)),
    { root: root.closest('[data-testid="stMain"]'), rootMargin: NEAR },
  )
  const resizing = new ResizeObserver(update)
  const observers = [nearing, resizing]
  for (const observer of observers) observer.observe(root)
  root.stop = () => observers.forEach(observer => observer.disconnect())
  return root.stop
}
