// Streamlit sends a field's text only when it loses the focus, which a reload or a closing tab does not cause.
const FIELDS = '.st-key-builder-form :is([data-testid="stTextInput"] input, textarea)'

export default function () {
  window.onbeforeunload = event => {
    const field = document.activeElement
    if (!field?.matches(FIELDS) || !field.unsent) return
    field.blur()
    event.preventDefault()
  }
  document.oninput = event => (event.target.unsent = true)
  document.onchange = event => (event.target.unsent = false)
}
